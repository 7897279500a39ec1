-- ARGV: cap, the key. The floor stays: all that is left above it is still there.
for _, name in ipairs(KEYS) do
  local inbox = redis.call('GET', name)
  local body = inbox and body_of(inbox)
  local at = body and string.find(body, ARGV[2], 1, true)
  if at and at % 16 == 1 and at < #body - 15 then
    local rest = string.sub(body, 1, at - 1) .. string.sub(body, at + 16)
    redis.call('SET', name, assemble(string.sub(inbox, 1, HEADER), rest), 'KEEPTTL')
  end
end

-- ARGV: for each inbox, the last byte to read. Returns the identity, then the inboxes.
local reply = { identity() }
for i, name in ipairs(KEYS) do
  reply[i + 1] = redis.call('GETRANGE', name, '0', ARGV[i])
end
return reply

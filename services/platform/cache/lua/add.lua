-- ARGV: no token, then for each key as many doubles as its value has. Returns for each key 1 if it had a value, or 0.
local reply = {}
for i, key in ipairs(KEYS) do
  local slot, terms = redis.call('GET', key), ARGV[i + 1]
  reply[i] = 0
  if slot and string.sub(slot, 1, 8) == own and #slot == 17 + #terms then
    local sums = {}
    for at = 1, #terms, 8 do
      sums[#sums + 1] = struct.pack('<d', struct.unpack('<d', slot, 17 + at) + struct.unpack('<d', terms, at))
    end
    redis.call('SETRANGE', key, '17', table.concat(sums))
    reply[i] = 1
  end
end
return reply

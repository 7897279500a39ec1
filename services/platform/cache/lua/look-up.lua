-- ARGV: token, the time to live below which a value is refreshed, the life of a lease.
-- Returns for each key its value or 0, and 1 if it was leased or 0.
local refresh_ms = tonumber(ARGV[2])
local reply = {}
for i, key in ipairs(KEYS) do
  local slot = redis.call('GET', key)
  local value, leased = 0, 0
  if not slot or string.sub(slot, 1, 8) ~= own then
    redis.call('SET', key, own .. token, 'PX', ARGV[3])
    leased = 1
  elseif string.sub(slot, 17, 17) == VALUE then
    value = string.sub(slot, 18)
    if string.sub(slot, 9, 16) == NO_LEASE and redis.call('PTTL', key) < refresh_ms then
      redis.call('SETRANGE', key, '8', token)
      leased = 1
    end
  end
  reply[2 * i - 1], reply[2 * i] = value, leased
end
return reply

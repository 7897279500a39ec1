-- ARGV: each key's window. Returns each key's count, and the milliseconds left of its window.
local tallies = {}
for index, key in ipairs(KEYS) do
  local count = redis.call('INCR', key)
  redis.call('PEXPIRE', key, ARGV[index], 'NX')
  tallies[index] = { count, redis.call('PTTL', key) }
end
return tallies

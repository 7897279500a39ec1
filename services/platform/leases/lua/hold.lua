-- ARGV: the holder, for how long; 0 lets go. Returns 0 if another holds the lease.
local own, found = identity(), redis.call('GET', KEYS[1])
if found and string.sub(found, 1, 8) == own and found ~= own .. ARGV[1] then return 0 end
redis.call('SET', KEYS[1], own .. ARGV[1])
redis.call('PEXPIRE', KEYS[1], ARGV[2])
return 1

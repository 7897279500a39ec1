-- ARGV: a member. Returns the members before it, or all if it has expired.
local score = redis.call('ZSCORE', KEYS[1], ARGV[1])
return redis.call('ZRANGE', KEYS[1], '-inf', score and '(' .. score or '+inf', 'BYSCORE')

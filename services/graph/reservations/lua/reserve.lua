-- ARGV: the member, the current time and the TTL, both in milliseconds. Returns the number of earlier members.
-- A score is the time of the reservation, raised above the previous score so that the order is strict.
local expired_count = redis.call('ZCOUNT', KEYS[1], '-inf', ARGV[2] - ARGV[3])
if expired_count > 0 then redis.call('ZREMRANGEBYRANK', KEYS[1], 0, expired_count - 1) end
local last_score = redis.call('ZRANGE', KEYS[1], -1, -1, 'WITHSCORES')[2] or 0
local earlier_count = redis.call('ZCOUNT', KEYS[1], '-inf', '+inf')
redis.call('ZADD', KEYS[1], math.max(ARGV[2], last_score + 1), ARGV[1])
redis.call('PEXPIRE', KEYS[1], ARGV[3])
return earlier_count

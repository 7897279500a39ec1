-- KEYS: the set, then each credit's hash.
-- ARGV: an epoch for a new set; then for each credit its name, its state (twice its version, plus 1 if it is on),
-- its post and its weight. Returns the epoch.
local MAX_POSTS, TTL_SECONDS = 4000, 3 * 3600

local function mark_of(hash)
  return string.sub(hash, #set + 1)
end

local function is_of(epoch, hash)
  return tonumber(redis.call('HGET', hash, '')) == epoch
end

local epoch = current_epoch()
for i = 2, #KEYS do
  if epoch and redis.call('ZSCORE', set, mark_of(KEYS[i])) and not is_of(epoch, KEYS[i]) then epoch = nil end
end
if not epoch then
  epoch = tonumber(ARGV[1])
  redis.call('DEL', set)
  add_mark(own, epoch)
end

for i = 2, #KEYS do
  local hash, at = KEYS[i], 4 * i - 6
  local who, state, post, weight = ARGV[at], tonumber(ARGV[at + 1]), ARGV[at + 2], tonumber(ARGV[at + 3])
  if not is_of(epoch, hash) then
    redis.call('DEL', hash)
    redis.call('HSET', hash, '', string.format('%.0f', epoch))
    redis.call('EXPIRE', hash, TTL_SECONDS)
    add_mark(mark_of(hash), 0)
  end
  local old = tonumber(redis.call('HGET', hash, who)) or 0
  if state > old then
    redis.call('HSET', hash, who, ARGV[at + 1])
    local gain = (state % 2 - old % 2) * weight
    if gain ~= 0 and tonumber(redis.call('ZINCRBY', set, gain, post)) <= 0 then redis.call('ZREM', set, post) end
  end
end
local excess = redis.call('ZCOUNT', set, '-inf', BELOW_MARKS) - MAX_POSTS
if excess > 0 then redis.call('ZREMRANGEBYRANK', set, 0, excess - 1) end
redis.call('EXPIRE', set, TTL_SECONDS)
return epoch

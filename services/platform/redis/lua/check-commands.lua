-- KEYS[1] is a temporary key. Runs every command that other scripts use, and returns the names of the denied ones.
local CALLS = {
  { 'SET', '0', 'PX', '1000' }, { 'GET' }, { 'MGET' }, { 'GETRANGE', '0', '0' }, { 'SETRANGE', '0', '0' },
  { 'APPEND', '' }, { 'STRLEN' }, { 'INCR' }, { 'EXISTS' }, { 'PTTL' }, { 'EXPIRE', '1' }, { 'PEXPIRE', '1000' },
  { 'HGET', '' }, { 'HSET', '', '' },
  { 'ZADD', '0', '' }, { 'ZSCORE', '' }, { 'ZINCRBY', '0', '' }, { 'ZREM', '' }, { 'ZCOUNT', '0', '0' },
  { 'ZRANGE', '0', '0' }, { 'ZREMRANGEBYRANK', '0', '0' },
  { 'DEL' },
}
local denied = {}
for _, call in ipairs(CALLS) do
  local reply = redis.pcall(call[1], KEYS[1], unpack(call, 2))
  -- Redis checks permissions before the key's type, so WRONGTYPE means that the command is allowed.
  local message = type(reply) == 'table' and reply.err
  if message and not string.find(message, 'WRONGTYPE', 1, true) then denied[#denied + 1] = call[1] end
end
return denied

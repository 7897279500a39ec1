-- ARGV: cap, token, basis, the time, the ceiling, the life of the lease.
-- Returns nil if a build on this basis is in progress, and otherwise the finished inbox that it replaced, or ''.
local own, old = identity(), redis.call('GET', KEYS[1]) or ''
local is_valid, is_finished = string.sub(old, 1, 8) == own, string.sub(old, 9, 16) == FINISHED
if is_valid and not is_finished and string.sub(old, 17, 32) == ARGV[3] then return nil end
local header = own .. ARGV[2] .. ARGV[3] .. struct.pack('>I6I6', tonumber(ARGV[4]), tonumber(ARGV[5]))
redis.call('SET', KEYS[1], assemble(header, EMPTY_SLOT), 'PX', ARGV[6])
return is_valid and is_finished and old or ''

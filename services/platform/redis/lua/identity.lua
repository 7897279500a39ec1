-- The client appends one key and two arguments, which are removed here so that a script sees only its own.
-- SERVER_ID (8 bytes) changes when Redis restarts, is restored or is promoted, and with the storage format. The client
-- verifies it with INFO.
-- NEW_EPOCH (8 bytes) is random for each call.
local EPOCH_KEY = table.remove(KEYS)
local NEW_EPOCH = table.remove(ARGV)
local SERVER_ID = table.remove(ARGV)

local function set_epoch(epoch)
  redis.call('SET', EPOCH_KEY, SERVER_ID .. epoch)
end

-- Returns the shard's epoch. Every value starts with it, and a value with another prefix counts as absent.
-- If EPOCH_KEY is missing or was written under another SERVER_ID, returns NEW_EPOCH, which no stored value has.
local function identity()
  local stored = redis.call('GET', EPOCH_KEY)
  if stored and string.sub(stored, 1, 8) == SERVER_ID then return string.sub(stored, 9) end
  if not IS_READ_ONLY then set_epoch(NEW_EPOCH) end
  return NEW_EPOCH
end

-- The log is: identity (8 bytes), log id (36), offset of the first byte kept (8), then the entries.
local HEADER = 52

-- Returns the log's id and first offset. A log that is missing or stale is replaced by an empty one named `new_id`.
local function open_log(key, new_id)
  local header = redis.call('GETRANGE', key, '0', '51')
  local own = identity()
  if string.sub(header, 1, 8) == own then
    return string.sub(header, 9, 44), (struct.unpack('>d', header, 45))
  end
  redis.call('SET', key, own .. new_id .. struct.pack('>d', 0))
  return new_id, 0
end

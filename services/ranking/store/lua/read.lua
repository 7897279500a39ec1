-- Returns each post's key and its heat as a double, all joined, or nothing unless the set is whole.
if not current_epoch() or not redis.call('ZSCORE', set, WHOLE) then return false end
local found, packed = redis.call('ZRANGE', set, '-inf', BELOW_MARKS, 'BYSCORE', 'WITHSCORES'), {}
for i = 1, #found, 2 do
  packed[#packed + 1] = found[i] .. struct.pack('<d', tonumber(found[i + 1]))
end
return table.concat(packed)

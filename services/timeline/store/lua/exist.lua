local reply = {}
for i, name in ipairs(KEYS) do
  reply[i] = redis.call('EXISTS', name)
end
return reply

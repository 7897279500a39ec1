-- ARGV: cap, the time, time to live. An unfinished inbox keeps its short lease.
if redis.call('GETRANGE', KEYS[1], '8', '15') == FINISHED then
  redis.call('SETRANGE', KEYS[1], '32', struct.pack('>I6', tonumber(ARGV[2])))
  redis.call('PEXPIRE', KEYS[1], ARGV[3])
end

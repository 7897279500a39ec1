-- KEYS[1] is a sorted set with one shard of an hour: post keys by heat, and marks that are scored above any heat.
-- One mark is named by the identity. Its score is the epoch, which is new each time the set is made.
-- Another, WHOLE, says that the set has every stored credit.
-- Beside the set, hashes hold each credit's state, so that a repeat adds nothing. They belong to one epoch, and each
-- has a mark too, which tells an evicted hash from a new one.
local WHOLE, MARK_SCORE = 'whole', 2 ^ 50
local BELOW_MARKS = string.format('(%.0f', MARK_SCORE)
local set, own = KEYS[1], identity()

local function current_epoch()
  local score = redis.call('ZSCORE', set, own)
  return score and tonumber(score) - MARK_SCORE
end

local function add_mark(name, epoch)
  redis.call('ZADD', set, string.format('%.0f', MARK_SCORE + epoch), name)
end

-- Shuts a run's earlier owners out. Gives 1 if Redis knew of the run, else 0.
-- KEYS: the run's receipts.
-- ARGV: the owner's fence; the seconds to keep the hash for; 'ended' to drop the receipts.

local before = tonumber(redis.call('HGET', KEYS[1], 'fence'))
if ARGV[3] == 'ended' then
  redis.call('UNLINK', KEYS[1])
end
if ARGV[3] == 'ended' or not before or before <= tonumber(ARGV[1]) then
  redis.call('HSET', KEYS[1], 'fence', ARGV[1])
  redis.call('EXPIRE', KEYS[1], ARGV[2])
end
return before and 1 or 0

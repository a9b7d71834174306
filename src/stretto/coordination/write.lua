-- Compare-and-set on a Stretto board, format 1. Any client may run it: see docs/redis.md.
--
-- KEYS  1 stretto:1
--       2 stretto:1:key:BOARD:KEY
--       3 stretto:1:names:BOARD
--       4 stretto:1:expiries:BOARD
--       5 optional: stretto:1:receipts:WRITER
-- ARGV  1 KEY
--       2 the version to replace, or 0 for a key without a value
--       3 the value as JSON, or '' to delete
--       4 the seconds for which the value lives
--       5 the author
--       6 with KEYS[5]: an id of this write, which is then made only once
--       7 and up, for Stretto's runs: fence, identity, then more fields and their values
--
-- Gives {'written', id, fields}, {'conflict', id, fields}, or {'conflict'} for an unknown key.

local HISTORY_LENGTH, HISTORY_SECONDS, RECEIPT_SECONDS = 1000, 2 * 3600, 30 * 86400
local LONGEST_SECONDS, SWEPT_AT_ONCE = 100 * 365 * 86400, 100

local root, stream, names, expiries, receipts = unpack(KEYS)
local key, replaces, value, ttl = ARGV[1], tonumber(ARGV[2]), ARGV[3], tonumber(ARGV[4])
local author, once, fence, identity = ARGV[5], ARGV[6], tonumber(ARGV[7]), ARGV[8]

local function decimal(number, places)
  return string.format('%.' .. places .. 'f', number)
end

local function by_name(fields)
  local named = {}
  for i = 1, #fields, 2 do
    named[fields[i]] = fields[i + 1]
  end
  return named
end

-- Redis does not roll a script back, so whatever can fail comes before the first write.
if not (expiries and replaces and ttl and ttl > 0 and author) or (receipts and not once) then
  return redis.error_reply('ERR give a key, a version, a value, seconds above 0 and an author')
end
if value ~= '' and not pcall(cjson.decode, value) then
  return redis.error_reply('ERR the value is not JSON')
end
if identity and redis.call('HGET', root, 'identity') ~= identity then
  return {'lost'}
end
if receipts then
  if fence and fence < tonumber(redis.call('HGET', receipts, 'fence') or 0) then
    return {'superseded'}
  end
  local receipt = redis.call('HGET', receipts, 'write:' .. once)
  if receipt then
    return {'written', unpack(cjson.decode(receipt))}
  end
end
redis.call('ZCARD', names)
redis.call('ZCARD', expiries)

local clock = redis.call('TIME')
local now = clock[1] + clock[2] / 1e6
local latest = redis.call('XREVRANGE', stream, '+', '-', 'COUNT', 1)[1]
if latest then
  local found = by_name(latest[2])
  local live = found.value and now < (tonumber(found.expires) or math.huge)
  if replaces ~= tonumber(string.match(latest[1], '%d+')) and (replaces ~= 0 or live) then
    return {'conflict', unpack(latest)}
  end
elseif replaces ~= 0 then
  return {'conflict'}
end

local fields, ends = {'at', decimal(now, 6), 'author', author, unpack(ARGV, 9)}, now
local function add(name, text)
  table.insert(fields, name)
  table.insert(fields, text)
end
if value ~= '' then
  ends = now + math.min(ttl, LONGEST_SECONDS)
  add('value', value)
  add('expires', decimal(ends, 6))
end

-- One counter for all keys. It outlives them, so no version is given twice.
local id = decimal(redis.call('HINCRBY', root, 'version', 1), 0) .. '-0'
redis.call('XADD', stream, 'MAXLEN', HISTORY_LENGTH, id, unpack(fields))
if receipts then
  redis.call('HSET', receipts, 'write:' .. once, cjson.encode({id, fields}))
  redis.call('EXPIRE', receipts, RECEIPT_SECONDS)
end
redis.call('EXPIREAT', stream, decimal(ends + HISTORY_SECONDS, 0))

redis.call('ZADD', names, 0, key)
redis.call('ZADD', expiries, decimal(ends, 6), key)
local gone = redis.call('ZRANGEBYSCORE', expiries, '-inf', decimal(now, 6), 'LIMIT', 0, SWEPT_AT_ONCE)
if #gone > 0 then
  redis.call('ZREM', names, unpack(gone))
  redis.call('ZREM', expiries, unpack(gone))
end
local last = redis.call('ZRANGE', expiries, -1, -1, 'WITHSCORES')[2]
if last then
  redis.call('EXPIREAT', names, decimal(last + 1, 0))
  redis.call('EXPIREAT', expiries, decimal(last + 1, 0))
end
return {'written', id, fields}

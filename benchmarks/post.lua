-- For wrk: posts the file that is named after `--`, and ends with a line of JSON.
function init(args)
  wrk.method = "POST"
  wrk.body = assert(io.open(args[1], "rb")):read("*a")
end

function done(summary, latency)
  local errors = 0
  for _, count in pairs(summary.errors) do errors = errors + count end
  local rate = 1e6 * summary.requests / summary.duration
  local p99 = latency:percentile(99) / 1e6
  print(string.format('{"rate": %f, "p99": %f, "errors": %d}', rate, p99, errors))
end

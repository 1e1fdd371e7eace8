-- Makes wrk end with a line of JSON. It has no hook for each request, so it costs nothing.
function done(summary, latency)
  local errors = summary.errors
  print(string.format(
    '{"requests": %d, "seconds": %f, "p50_us": %d, "p99_us": %d, "refused": %d, "dropped": %d}',
    summary.requests, summary.duration / 1e6, latency:percentile(50), latency:percentile(99),
    errors.connect + errors.status + errors.timeout, errors.read + errors.write))
end

-- Has wrk post the file that its one argument names, and end with a line of JSON for serving_load.py's Load.
local threads = {}

function setup(thread)
    table.insert(threads, thread)
end

function init(arguments)
    local file = assert(io.open(arguments[1], "rb"))
    wrk.method, wrk.body = "POST", file:read("*a")
    wrk.headers["Content-Type"] = "application/json"
    file:close()
    refusals = 0
end

function response(status)
    if status ~= 200 then
        refusals = refusals + 1
    end
end

function done(summary, latency)
    local refused, errors = 0, summary.errors
    for _, thread in ipairs(threads) do
        refused = refused + thread:get("refusals")
    end
    local failed = refused + errors.connect + errors.read + errors.write + errors.timeout
    print(("[%d, %d, %f, %f]"):format(summary.requests - refused, failed, summary.duration / 1e6,
                                      latency:percentile(99) / 1e6))
end

#include <nlohmann/json.hpp>

#include <iomanip>
#include <iostream>
#include <sstream>

#include "bench/bench.hpp"

namespace bench {

namespace {

std::string to_string(const Problem& problem) {
  using std::to_string;
  return to_string(problem.m) + 'x' + to_string(problem.n) + 'x' + to_string(problem.k);
}

double teraflops(const Problem& problem, double us) {
  return 2e-6 * static_cast<double>(problem.m * problem.n) * static_cast<double>(problem.k) / us;
}

double algorithm_gbps(const Result& result) {
  return 1e-3 * static_cast<double>(result.bytes) / result.us;
}

/// What crosses a rank's link, as nccl-tests reckons it.
double bus_gbps(const Context& context, const Result& result) {
  const double ranks = context.comm.size();
  if (context.config.collective != Collective::all_reduce &&
      !context.config.has(Kind::deals | Kind::collects)) {
    return algorithm_gbps(result);
  }
  const int passes = context.config.collective == Collective::all_reduce ? 2 : 1;
  return algorithm_gbps(result) * passes * (ranks - 1) / ranks;
}

void describe_plain(const Config& config, nlohmann::ordered_json& line) {
  if (config.has(Kind::reduces)) line["redop"] = to_string(config.op);
  if (config.has(Kind::from_root | Kind::to_root)) line["root"] = config.root;
  if (config.has(Kind::uneven)) line["device_counts"] = config.device_counts;
  if (config.aggregate > 1) line["agg"] = config.aggregate;
  if (config.columns > 0) {
    line["columns"] = config.columns;
    line["axis"] = config.axis == weft::Axis::rows ? "rows" : "columns";
  }
}

void print_json(const Context& context, const Result& result) {
  const Config& config = context.config;
  nlohmann::ordered_json line{{"op", config.name},
                              {"backend", to_string(context.comm.device().backend)},
                              {"device", context.comm.device().name},
                              {"ranks", context.comm.size()},
                              {"hosts", hosts_of(context.comm)},
                              {"type", to_string(config.type)},
                              {"buffers", config.heap ? "heap" : "plain"}};
  if (result.problem) {
    line["shape"] = to_string(*result.problem);
    line["plan"] = result.plan;
    line["tflops"] = teraflops(*result.problem, result.us);
  } else if (config.collective != Collective::connect) {
    describe_plain(config, line);
    line["bytes"] = result.bytes;
    line["algbw"] = algorithm_gbps(result);
    line["busbw"] = bus_gbps(context, result);
  }
  line["us"] = result.us;
  line["wrong"] = result.wrong;
  for (const auto& [name, us] : result.parts) line[name + "_us"] = us;
  if (!result.device_bytes.empty()) line["device_bytes"] = result.device_bytes;
  if (config.peers) line["peers"] = result.peers;
  std::cout << line << '\n' << std::flush;
}

void print_table(const Context& context, const Result& result, bool first) {
  std::ostringstream titles;
  std::ostringstream cells;
  const auto column = [&](const std::string& title, int width, const auto& value) {
    width = std::max(width, static_cast<int>(title.size())) + 2;
    titles << std::setw(width) << title;
    cells << std::fixed << std::setprecision(2) << std::setw(width) << value;
  };
  const Config& config = context.config;
  const bool moves_data = config.collective != Collective::connect;
  if (result.problem) {
    column("shape", 18, to_string(*result.problem));
  } else if (moves_data) {
    column("size(B)", 11, result.bytes);
    column("count", 11, result.count);
  }
  if (moves_data) column("type", 6, to_string(config.type));
  if (!result.problem && config.has(Kind::reduces)) column("redop", 7, to_string(config.op));
  if (config.has(Kind::from_root | Kind::to_root)) column("root", 4, config.root);
  column("time(us)", 10, result.us);
  if (result.problem) {
    column("TFLOP/s", 7, teraflops(*result.problem, result.us));
  } else if (moves_data) {
    column("algbw(GB/s)", 8, algorithm_gbps(result));
    column("busbw(GB/s)", 8, bus_gbps(context, result));
  }
  column("#wrong", 6, result.wrong);
  for (const Times& times : {result.parts, result.peers}) {
    for (const auto& [name, us] : times) column(name, 9, us);
  }
  for (const auto& [name, bytes] : result.device_bytes) column(name + "(B)", 11, bytes);
  if (first) {
    const weft::DeviceInfo& device = context.comm.device();
    std::cout << "# " << config.name << ", " << context.comm.size() << " ranks, "
              << hosts_of(context.comm) << " hosts, " << device.name << ", "
              << (config.heap ? "heap" : "plain") << " buffers\n#" << titles.str() << '\n';
  }
  std::cout << ' ' << cells.str() << '\n' << std::flush;
}

}  // namespace

void print_result(const Context& context, const Result& result, bool first) {
  if (context.comm.rank() != 0) return;
  context.config.json ? print_json(context, result) : print_table(context, result, first);
}

}  // namespace bench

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
  const int passes = context.config.collective == Collective::all_reduce ? 2 : 1;
  return algorithm_gbps(result) * passes * (ranks - 1) / ranks;
}

void print_json(const Context& context, const Result& result) {
  const Config& config = context.config;
  nlohmann::ordered_json line{{"op", config.name},
                              {"backend", to_string(context.comm.device().backend)},
                              {"device", context.comm.device().name},
                              {"ranks", context.comm.size()},
                              {"type", to_string(config.type)},
                              {"buffers", config.heap ? "heap" : "plain"}};
  if (result.problem) {
    line["shape"] = to_string(*result.problem);
    line["plan"] = result.plan;
    line["tflops"] = teraflops(*result.problem, result.us);
  } else {
    line["bytes"] = result.bytes;
    line["algbw"] = algorithm_gbps(result);
    line["busbw"] = bus_gbps(context, result);
  }
  line["us"] = result.us;
  line["wrong"] = result.wrong;
  for (const auto& [name, us] : result.parts) line[name + "_us"] = us;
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
  if (result.problem) {
    column("shape", 18, to_string(*result.problem));
  } else {
    const bool reduces = config.collective == Collective::all_reduce;
    column("size(B)", 11, result.bytes);
    column("count", 11, result.bytes / size_of(config.type) / (reduces ? 1 : context.comm.size()));
  }
  column("type", 6, to_string(config.type));
  column("time(us)", 10, result.us);
  if (result.problem) {
    column("TFLOP/s", 7, teraflops(*result.problem, result.us));
  } else {
    column("algbw(GB/s)", 8, algorithm_gbps(result));
    column("busbw(GB/s)", 8, bus_gbps(context, result));
  }
  column("#wrong", 6, result.wrong);
  for (const Times& times : {result.parts, result.peers}) {
    for (const auto& [name, us] : times) column(name, 9, us);
  }
  if (first) {
    const weft::DeviceInfo& device = context.comm.device();
    std::cout << "# " << config.name << ", " << context.comm.size() << " ranks, " << device.name
              << ", " << (config.heap ? "heap" : "plain") << " buffers\n#" << titles.str() << '\n';
  }
  std::cout << ' ' << cells.str() << '\n' << std::flush;
}

}  // namespace

void print_result(const Context& context, const Result& result, bool first) {
  if (context.comm.rank() != 0) return;
  context.config.json ? print_json(context, result) : print_table(context, result, first);
}

}  // namespace bench

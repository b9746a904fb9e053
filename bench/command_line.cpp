#include <CLI/CLI.hpp>

#include <utility>

#include "bench/bench.hpp"

namespace bench {

namespace {

/// The collective, and whether a product comes first.
std::map<std::string, std::pair<Collective, bool>> operations() {
  using enum Collective;
  return {{"barrier", {barrier, false}},
          {"all_reduce", {all_reduce, false}},
          {"all_gather", {all_gather, false}},
          {"all_to_all", {all_to_all, false}},
          {"gemm", {none, true}},
          {"gemm_all_reduce", {all_reduce, true}},
          {"gemm_all_gather", {all_gather, true}},
          {"gemm_all_to_all", {all_to_all, true}}};
}

std::map<std::string, weft::Type> types() {
  using enum weft::Type;
  std::map<std::string, weft::Type> names{
      {"half", fp16}, {"bfloat16", bf16}, {"float", fp32}, {"double", fp64}};  // nccl-tests' names
  for (int i = 0; i < weft::type_count; ++i) {
    names[std::string(to_string(static_cast<weft::Type>(i)))] = static_cast<weft::Type>(i);
  }
  return names;
}

Problem parse_problem(const std::string& text) {
  Problem problem{};
  const auto parts = CLI::detail::split(CLI::detail::to_lower(text), 'x');
  const auto extent = [&](int i, Index& value) {
    return CLI::detail::lexical_cast(parts[i], value) && value > 0 && value < (1LL << 31);
  };
  if (parts.size() != 3 || !extent(0, problem.m) || !extent(1, problem.n) ||
      !extent(2, problem.k)) {
    throw CLI::ValidationError("--shape", "'" + text + "' is not MxNxK, each from 1 to 2^31 - 1");
  }
  return problem;
}

struct Sweep {
  std::size_t first = 1 << 10;
  std::size_t last = 64 << 20;
  std::size_t factor = 2;

  [[nodiscard]] std::vector<std::size_t> sizes() const {
    if (first > last) throw CLI::ValidationError("-b", "is larger than -e");
    std::vector<std::size_t> all{first};
    while (all.back() <= last / factor)
      all.push_back(std::max<std::size_t>(1, all.back() * factor));
    return all;
  }
};

}  // namespace

std::optional<Config> parse_command_line(int argc, char** argv, bool print, int& status) {
  CLI::App app("Checks an operation on random data, then times it.", "weft-bench");
  Config config;
  Sweep sweep;
  std::vector<std::string> shapes;
  std::string type;
  std::string buffers = "heap";
  std::string b_layout = "column";
  std::string axis;
  const auto one_of = [](const auto& set) { return CLI::IsMember(set, CLI::ignore_case); };
  const auto either = [&](const char* a, const char* b) {
    return one_of(std::vector<std::string>{a, b});
  };
  const CLI::AsSizeValue size(false);

  app.add_option("op", config.name, "The function's name")
      ->required()
      ->transform(one_of(operations()));
  auto* first = app.add_option("-b,--minbytes", sweep.first, "Smallest size [1K]")->transform(size);
  auto* last = app.add_option("-e,--maxbytes", sweep.last, "Largest size [64M]")->transform(size);
  app.add_option("-f,--stepfactor", sweep.factor, "From one size to the next [2]")
      ->check(CLI::Range(2, 1 << 30));
  app.add_option("--shape", shapes, "The whole product, MxNxK; repeat it, or separate by commas")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->excludes(first, last);
  app.add_option("-d,--datatype", type, "[fp32; bf16 for products]")->transform(one_of(types()));
  app.add_option("--buffers", buffers, "[heap]")->transform(either("heap", "plain"));
  app.add_option("--b-layout", b_layout, "B's major order [column]")
      ->transform(either("row", "column"));
  app.add_option("--axis", axis, "Of a fused gather [rows] or all-to-all [columns]")
      ->transform(either("rows", "columns"));
  app.add_option("-n,--iters", config.iterations, "Calls per sample")->check(CLI::Range(1, 100000));
  app.add_flag("--eager", config.eager, "Launch each call, instead of replaying a graph");
  app.add_flag("--peer", config.peers, "Also time NCCL and cuBLAS, or MPI and OpenBLAS");
  app.add_flag("--json", config.json, "Print one object a line");

  try {
    app.parse(argc, argv);
    std::tie(config.collective, config.has_product) = operations().at(config.name);
    if (config.has_product == shapes.empty()) {
      throw CLI::ValidationError("--shape", config.has_product ? "is required" : "is for products");
    }
    for (const std::string& shape : shapes) config.problems.push_back(parse_problem(shape));
    if (first->count() == 0) sweep.first = std::min(sweep.first, sweep.last);
    if (last->count() == 0) sweep.last = std::max(sweep.first, sweep.last);
    if (config.collective == Collective::barrier) sweep = {0, 0};
    if (!config.has_product) config.sizes = sweep.last == 0 ? std::vector{0UL} : sweep.sizes();
    if (type.empty()) type = config.has_product ? "bf16" : "fp32";
    if (config.has_product && weft::size_of(types().at(type)) != 2) {
      throw CLI::ValidationError("--datatype", "a product takes fp16 or bf16");
    }
  } catch (const CLI::ParseError& error) {
    status = print ? app.exit(error) : error.get_exit_code();
    return std::nullopt;
  }
  config.type = types().at(type);
  config.heap = buffers == "heap";
  config.b_row_major = b_layout == "row";
  if (!axis.empty()) config.axis = axis == "rows" ? weft::Axis::rows : weft::Axis::columns;
  return config;
}

}  // namespace bench

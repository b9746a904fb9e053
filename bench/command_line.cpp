#include <CLI/CLI.hpp>

#include <utility>

#include "bench/bench.hpp"

namespace bench {

namespace {

enum class Product { none, first, last };

std::map<std::string, std::pair<Collective, Product>> operations() {
  using enum Collective;
  std::map<std::string, std::pair<Collective, Product>> names;
  for (std::size_t i = 0; i < kinds.size(); ++i) {
    const auto collective = static_cast<Collective>(i);
    const std::string name(kinds.at(i).name);
    names[name] = {collective, collective == none ? Product::first : Product::none};
    if (kinds.at(i).has(Kind::principal)) names["gemm_" + name] = {collective, Product::first};
    if (collective == all_gather || collective == all_to_all)
      names[name + "_gemm"] = {collective, Product::last};
  }
  return names;
}

/// Adds Weft's names to those of nccl-tests.
template <class Enum>
std::map<std::string, Enum> with_own_names(std::map<std::string, Enum> names, int count) {
  for (int i = 0; i < count; ++i) {
    names[std::string(to_string(static_cast<Enum>(i)))] = static_cast<Enum>(i);
  }
  return names;
}

std::map<std::string, weft::Type> types() {
  using enum weft::Type;
  return with_own_names<weft::Type>({{"half", fp16},
                                     {"bfloat16", bf16},
                                     {"float", fp32},
                                     {"double", fp64},
                                     {"f8e4m3", e4m3},
                                     {"f8e5m2", e5m2}},
                                    weft::type_count);
}

std::map<std::string, weft::Op> reductions() {
  using enum weft::Op;
  return with_own_names<weft::Op>(
      {{"prod", product}, {"avg", average}, {"mulsum", premultiplied_sum}}, weft::op_count);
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

/// Completes and checks what the operations of a command line have in common.
Config for_operation(Config config, const std::string& name, const std::string& type) {
  config.name = name;
  const auto [collective, product] = operations().at(name);
  config.collective = collective;
  config.has_product = product != Product::none;
  config.supplied = product == Product::last;
  config.gathered &= config.supplied;
  const bool rows_only = config.supplied ? config.has(Kind::deals)
                                         : config.has(Kind::reduces) && config.has(Kind::deals);
  if (config.has_product && rows_only && config.axis == weft::Axis::columns) {
    throw CLI::ValidationError("--axis", name + " is timed along rows only");
  }
  const char* usual_type = config.has_product ? "bf16" : "fp32";
  config.type = types().at(type.empty() ? usual_type : type);
  if (config.has_product) {
    if (config.problems.empty()) throw CLI::ValidationError("--shape", "is required");
    if (weft::size_of(config.type) != 2) {
      throw CLI::ValidationError("--datatype", "a product takes fp16 or bf16");
    }
  } else if (!config.problems.empty()) {
    throw CLI::ValidationError("--shape", "is for products");
  }
  if (config.columns > 0 && !config.has(Kind::principal)) {
    throw CLI::ValidationError("--columns", name + " has no strided form");
  }
  if (config.has(Kind::in_kernel) && (!config.heap || config.aggregate > 1)) {
    throw CLI::ValidationError(name, "is timed alone, on heap buffers");
  }
  if (config.has_product || config.collective == Collective::connect) config.sizes = {};
  if (config.collective == Collective::barrier) config.sizes = {0};
  return config;
}

}  // namespace

std::vector<Config> parse_command_line(int argc, char** argv, bool print, int& status) {
  CLI::App app("Checks an operation on random data, then times it.", "weft-bench");
  app.footer("weft-bench soak --help tells of a long run of random operations.");
  Config config;
  Sweep sweep;
  std::vector<std::string> shapes;
  std::string type;
  std::string reduction = "sum";
  std::vector<std::string> names;
  std::vector<std::string> buffers{"heap"};
  std::string b_layout = "column";
  std::string axis;
  const auto one_of = [](const auto& set) { return CLI::IsMember(set, CLI::ignore_case); };
  const auto either = [&](const char* a, const char* b) {
    return one_of(std::vector<std::string>{a, b});
  };
  const CLI::AsSizeValue size(false);

  app.add_option("operations", names, "The functions' names, separated by commas")
      ->delimiter(',')
      ->required()
      ->transform(one_of(operations()));
  auto* first = app.add_option("-b,--minbytes", sweep.first, "Smallest size [1K]")->transform(size);
  auto* last = app.add_option("-e,--maxbytes", sweep.last, "Largest size [64M]")->transform(size);
  app.add_option("-f,--stepfactor", sweep.factor, "From one size to the next [2]")
      ->check(CLI::Range(2, 1 << 30));
  auto* shape = app.add_option("--shape", shapes,
                               "The whole product, MxNxK; repeat it, or separate by commas")
                    ->delimiter(',')
                    ->allow_extra_args(false)
                    ->excludes(first, last);
  app.add_option("-d,--datatype", type, "[fp32; bf16 for products]")->transform(one_of(types()));
  app.add_option("-o,--op", reduction, "The reduction [sum]")
      ->transform(one_of(reductions()))
      ->excludes(shape);
  app.add_option("-r,--root", config.root, "[0]")->check(CLI::Range(0, 1 << 30));
  app.add_option("-m,--agg", config.aggregate, "Operations in a group; times are per operation [1]")
      ->check(CLI::Range(1, 2048))
      ->excludes(shape);
  app.add_option("--columns", config.columns, "Time the strided form, on padded rows of this width")
      ->check(CLI::Range(1, 1 << 30))
      ->excludes(shape);
  app.add_flag("--device-counts", config.device_counts, "Keep uneven counts in device memory");
  app.add_option("--buffers", buffers, "One kind, or both separated by a comma [heap]")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->transform(either("heap", "plain"));
  app.add_option("--b-layout", b_layout, "B's major order [column]")
      ->transform(either("row", "column"));
  app.add_option("--axis", axis, "[columns; with a product, rows but for gemm_all_to_all]")
      ->transform(either("rows", "columns"));
  app.add_flag("--gathered", config.gathered, "Have a gathered A returned")->needs(shape);
  app.add_flag("--cold", config.cold, "Rotate the weights, so that they do not stay in the cache")
      ->needs(shape);
  app.add_flag("--epilogue", config.epilogue, "Time a custom epilogue, beside the built-in ones")
      ->needs(shape);
  app.add_flag("--all-tiles", config.all_tiles, "Also time every tile and split of K")
      ->needs(shape);
  app.add_option("--shots", config.tuning.packet_shots, "Of a product's packets; 0 for none")
      ->check(CLI::Range(0, 2))
      ->needs(shape);
  app.add_option("-n,--iters", config.iterations, "Calls per sample")->check(CLI::Range(1, 100000));
  app.add_flag("--eager", config.eager, "Launch each call, instead of replaying a graph");
  app.add_flag("--peer", config.peers,
               "Also time NCCL and cuBLAS, or MPI and OpenBLAS, and a copy");
  app.add_flag("--json", config.json, "Print one object a line");

  std::vector<Config> configs;
  try {
    app.parse(argc, argv);
    for (const std::string& text : shapes) config.problems.push_back(parse_problem(text));
    if (first->count() == 0) sweep.first = std::min(sweep.first, sweep.last);
    if (last->count() == 0) sweep.last = std::max(sweep.first, sweep.last);
    config.sizes = sweep.last == 0 ? std::vector{0UL} : sweep.sizes();
    config.op = reductions().at(reduction);
    config.b_row_major = b_layout == "row";
    if (!axis.empty()) config.axis = axis == "rows" ? weft::Axis::rows : weft::Axis::columns;
    for (const std::string& name : names) {
      for (const std::string& kind : buffers) {
        config.heap = kind == "heap";
        configs.push_back(for_operation(config, name, type));
        if (configs.back().collective == Collective::connect) break;  // It has no buffers.
      }
    }
  } catch (const CLI::ParseError& error) {
    status = print ? app.exit(error) : error.get_exit_code();
    return {};
  }
  return configs;
}

}  // namespace bench

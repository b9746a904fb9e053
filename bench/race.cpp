#include <algorithm>
#include <chrono>
#include <memory>
#include <tuple>

#include "bench/bench.hpp"
#include "bench/gpu.hpp"

namespace bench {

namespace {

constexpr int samples = 5;
constexpr double gpu_sample_us = 2000;
constexpr double cpu_sample_us = 40000;
/// Enough to hide a graph's launch behind calls of 2 µs.
constexpr double most_calls = 300;

bool on_cpu(const Context& context) { return !on_gpu(context.comm); }

#ifdef WITH_GPU
using weft::vendor::check;

auto native(const Context& context) { return context.stream.as<weft::vendor::StreamHandle>(); }

Work as_graph(const Context& context, const Work& work) {
  WEFT_GPU(Graph_t) graph = nullptr;
  check(WEFT_GPU(StreamBeginCapture)(native(context), WEFT_GPU(StreamCaptureModeThreadLocal)),
        "capture");
  work();
  check(WEFT_GPU(StreamEndCapture)(native(context), &graph), "capture");
  WEFT_GPU(GraphExec_t) runnable = nullptr;
  check(WEFT_GPU(GraphInstantiateWithFlags)(&runnable, graph, 0), "building a graph");
  check(WEFT_GPU(GraphDestroy)(graph), "building a graph");
  const std::shared_ptr<void> owner(runnable, WEFT_GPU(GraphExecDestroy));
  return [&context, runnable, owner] {
    check(WEFT_GPU(GraphLaunch)(runnable, native(context)), "replaying a graph");
  };
}

double time_on_gpu(const Context& context, const Work& work) {
  const auto mark = [&] {
    WEFT_GPU(Event_t) event = nullptr;
    check(WEFT_GPU(EventCreate)(&event), "timing");
    check(WEFT_GPU(EventRecord)(event, native(context)), "timing");
    return std::shared_ptr<std::remove_pointer_t<decltype(event)>>(event, WEFT_GPU(EventDestroy));
  };
  const auto start = mark();
  work();
  const auto stop = mark();
  context.comm.synchronize(context.stream);
  float milliseconds = 0;
  check(WEFT_GPU(EventElapsedTime)(&milliseconds, start.get(), stop.get()), "timing");
  return 1000.0 * milliseconds;
}
#endif

Work repeated(const Context& context, const Work& once, int times) {
  Work all = [&once, times] {
    for (int i = 0; i < times; ++i) once();
  };
#ifdef WITH_GPU
  if (!on_cpu(context) && !context.config.eager) return as_graph(context, all);
#endif
  std::ignore = context;
  return all;
}

/// Under MPS, a rank that loads a kernel may wait for ever on the peer that is already spinning in
/// it. Building a graph loads it without a launch.
void load_kernels([[maybe_unused]] const Context& context, [[maybe_unused]] const Work& work) {
#ifdef WITH_GPU
  if (on_cpu(context)) return;
  as_graph(context, work);
  std::ignore = max_over_ranks(0);
#endif
}

double time_on_this_rank(const Context& context, const Work& work) {
  // The untimed run lets the host get ahead of a GPU; the barrier starts all ranks together.
  if (!on_cpu(context)) work();
  weft::barrier(context.comm, context.stream);
#ifdef WITH_GPU
  if (!on_cpu(context)) return time_on_gpu(context, work);
#endif
  const auto start = std::chrono::steady_clock::now();
  work();
  const auto stop = std::chrono::steady_clock::now();
  weft::barrier(context.comm);  // MPI's would spin on the cores that slower ranks need.
  return std::chrono::duration<double, std::micro>(stop - start).count();
}

double time_on_slowest_rank(const Context& context, const Work& work) {
  return max_over_ranks(time_on_this_rank(context, work));
}

}  // namespace

Times race(const Context& context, const Contestants& contestants) {
  struct Lane {
    Work work;
    int calls;
    std::vector<double> us;
  };
  std::map<std::string, Lane> lanes;
  for (const auto& [name, once] : contestants) {
    load_kernels(context, once);
    once();
    const double fit =
        (on_cpu(context) ? cpu_sample_us : gpu_sample_us) / time_on_slowest_rank(context, once);
    const int calls =
        context.config.iterations > 0
            ? context.config.iterations
            : static_cast<int>(std::clamp(fit, on_cpu(context) ? 1.0 : 2.0, most_calls));
    lanes[name] = {repeated(context, once, calls), calls, {}};
  }
  for (int sample = 0; sample < samples; ++sample) {
    for (auto& [name, lane] : lanes) {
      lane.us.push_back(time_on_slowest_rank(context, lane.work) / lane.calls);
    }
  }
  Times times;
  for (auto& [name, lane] : lanes) {
    std::ranges::sort(lane.us);
    times[name] = lane.us[samples / 2];
  }
  return times;
}

}  // namespace bench

#include "transport/ucx_worker.hpp"

#include <dlfcn.h>
#include <ucs/debug/log_def.h>
#include <uct/api/uct.h>

#include <array>
#include <cstdio>
#include <set>
#include <span>
#include <utility>

#include "src/log.hpp"
#include "src/settings.hpp"
#include "transport/fabric.hpp"

namespace weft::ucx {

namespace {

thread_local bool hushed = false;

ucs_log_func_rc_t divert(const char* /*file*/, unsigned /*line*/, const char* /*function*/,
                         ucs_log_level_t /*level*/, const ucs_log_component_config_t* /*component*/,
                         const char* format, va_list arguments) {
  if (!hushed) return UCS_LOG_FUNC_RC_CONTINUE;
  std::array<char, 512> text{};
  std::vsnprintf(text.data(), text.size(), format, arguments);
  log(LogLevel::debug, "UCX: ", text.data());
  return UCS_LOG_FUNC_RC_STOP;
}

/// Unless the user has set its variable. UCX's versions differ in whether they want the transport's
/// prefix, so both names are given, and one of them is ignored.
void prefer(ucp_config_t* config, const std::string& prefix, const char* name, const char* value) {
  if (process_environment(concat("UCX_", prefix, name).c_str())) return;
  WEFT_UCX(ucp_config_modify)(config, name, value);
  WEFT_UCX(ucp_config_modify)(config, (prefix + name).c_str(), value);
}

std::shared_ptr<ucp_context> open_context(const std::string& cards, ucs_memory_type_t memory) {
  ucp_config_t* config = nullptr;
  check(WEFT_UCX(ucp_config_read)(nullptr, nullptr, &config), "reading UCX's settings");
  const std::shared_ptr<ucp_config_t> owner(config, WEFT_UCX(ucp_config_release));
  prefer(config, "TCP_", "TX_SEG_SIZE", "64k");
  prefer(config, "TCP_", "RX_SEG_SIZE", "64k");
  prefer(config, "TCP_", "CONN_NB", "y");  // A silent host must not hold the proxy up.
  prefer(config, "", "KEEPALIVE_INTERVAL", "1s");
  // Over TCP a rendezvous saves no copy, and costs a round trip.
  if (!has_rdma_port(cards)) prefer(config, "", "RNDV_THRESH", "inf");
  // UCX would copy short messages through the GPU's runtime, which may wait for our kernels.
  if (has_rdma_port(cards) && memory != UCS_MEMORY_TYPE_HOST) {
    prefer(config, "", "RNDV_THRESH", "0");
    prefer(config, "", "RNDV_SCHEME", "get_zcopy");
  }
  if (!cards.empty()) {
    check(WEFT_UCX(ucp_config_modify)(config, "NET_DEVICES", cards.c_str()), "choosing " + cards);
  }

  ucp_params_t wishes{};
  wishes.field_mask = UCP_PARAM_FIELD_FEATURES;
  wishes.features = UCP_FEATURE_TAG | UCP_FEATURE_WAKEUP;
  ucp_context_h context = nullptr;
  check(WEFT_UCX(ucp_init_version)(UCP_API_MAJOR, UCP_API_MINOR, &wishes, config, &context),
        concat("starting UCX on ", cards.empty() ? "all interfaces" : cards));
  return {context, WEFT_UCX(ucp_cleanup)};
}

}  // namespace

void* find(const char* name) {
  static void* const library = dlopen("libucp.so.0", RTLD_NOW | RTLD_NODELETE);
  void* const function = library != nullptr ? dlsym(library, name) : nullptr;
  if (function == nullptr) {
    fail(ErrorCode::unsupported, "the ranks are on several hosts, which needs UCX 1.13 or later, ",
         "but libucp.so.0 does not load or lacks ", name);
  }
  return function;
}

std::string describe(ucs_status_t status) { return WEFT_UCX(ucs_status_string)(status); }

void check(ucs_status_t status, const std::string& doing) {
  if (status != UCS_OK) fail(ErrorCode::system, doing, ": ", describe(status));
}

Hush::Hush() : before_(std::exchange(hushed, true)) {}
Hush::~Hush() { hushed = before_; }

Worker::Worker(const std::string& cards, ucs_memory_type_t memory) {
  [[maybe_unused]] static const bool diverted = (WEFT_UCX(ucs_log_push_handler)(divert), true);
  const Hush hush;
  context = open_context(cards, memory);
  ucp_context_attr_t facts{};
  facts.field_mask = UCP_ATTR_FIELD_MEMORY_TYPES;
  check(WEFT_UCX(ucp_context_query)(context.get(), &facts), "asking UCX for its memory types");
  if (((facts.memory_types >> memory) & 1) == 0) {
    fail(ErrorCode::unsupported,
         "gpu_direct (WEFT_GPU_DIRECT) is on, but this UCX has no support for the GPU");
  }
  ucp_worker_params_t wishes{};
  wishes.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE;
  wishes.thread_mode = UCS_THREAD_MODE_SERIALIZED;
  ucp_worker_h made = nullptr;
  check(WEFT_UCX(ucp_worker_create)(context.get(), &wishes, &made), "starting a UCX worker");
  worker.reset(made, WEFT_UCX(ucp_worker_destroy));
  check(WEFT_UCX(ucp_worker_get_efd)(made, &events), "asking UCX for its events");
}

bool card_registers(const std::string& card, ucs_memory_type_t memory) {
  const Hush hush;
  uct_component_h* all = nullptr;
  unsigned count = 0;
  check(WEFT_UCX(uct_query_components)(&all, &count), "listing UCX's components");
  const std::shared_ptr<uct_component_h> owner(all, WEFT_UCX(uct_release_component_list));
  for (uct_component_h component : std::span(all, count)) {
    uct_component_attr_t about{};
    about.field_mask = UCT_COMPONENT_ATTR_FIELD_NAME;
    uct_md_config_t* config = nullptr;
    if (WEFT_UCX(uct_component_query)(component, &about) != UCS_OK ||
        std::string_view(about.name) != "ib" ||
        WEFT_UCX(uct_md_config_read)(component, nullptr, nullptr, &config) != UCS_OK) {
      continue;
    }
    const std::shared_ptr<void> settings(config, WEFT_UCX(uct_config_release));
    uct_md_h domain = nullptr;
    if (WEFT_UCX(uct_md_open)(component, card.c_str(), config, &domain) != UCS_OK) continue;
    const std::shared_ptr<uct_md> opened(domain, WEFT_UCX(uct_md_close));
    uct_md_attr_t facts{};
    return WEFT_UCX(uct_md_query)(domain, &facts) == UCS_OK &&
           ((facts.cap.reg_mem_types >> memory) & 1) != 0;
  }
  return false;
}

std::string lanes_of(ucp_ep_h endpoint) {
  // UCX 1.13 tells this only in print.
  std::array<char, 8192> text{};
  if (FILE* const file = fmemopen(text.data(), text.size() - 1, "w")) {
    WEFT_UCX(ucp_ep_print_info)(endpoint, file);
    std::fclose(file);
  }
  std::set<std::string> lanes;
  std::istringstream lines(text.data());
  for (std::string line, word; std::getline(lines, line);) {
    const std::size_t start = line.find("lane[");
    if (start == std::string::npos) continue;
    std::istringstream(line.substr(start)) >> word >> word;  // As in "lane[0]: 1:tcp/eth0.0".
    const std::size_t colon = word.find(':') + 1;
    lanes.insert(word.substr(colon, word.rfind('.') - colon));
  }
  std::string all;
  for (const std::string& lane : lanes) all += (all.empty() ? "" : " ") + lane;
  return all;
}

}  // namespace weft::ucx

#include "src/topology.hpp"

#include <hwloc.h>

#include <algorithm>
#include <map>
#include <vector>

#include "src/text.hpp"

namespace weft {

namespace {

using Cores = std::shared_ptr<hwloc_bitmap_s>;

Cores cores_of_this_thread(hwloc_topology_t topology) {
  Cores cores(hwloc_bitmap_alloc(), hwloc_bitmap_free);
  check_system(hwloc_get_cpubind(topology, cores.get(), HWLOC_CPUBIND_THREAD), "reading affinity");
  return cores;
}

/// None if the device is not on a bus.
Cores own_cores_near(hwloc_topology_t topology, const DeviceInfo& device) {
  Cores cores = cores_of_this_thread(topology);
  if (hwloc_obj_t card = hwloc_get_pcidev_by_busidstring(topology, device.pci_address.c_str())) {
    hwloc_bitmap_and(cores.get(), cores.get(),
                     hwloc_get_non_io_ancestor_obj(topology, card)->cpuset);
  } else {
    hwloc_bitmap_zero(cores.get());
  }
  return cores;
}

/// How many ancestors two objects have in common. PCI bridges count.
int kinship(const hwloc_obj* one, const hwloc_obj* other) {
  int common = 0;
  for (; one != nullptr; one = one->parent) {
    for (const hwloc_obj* above = other; above != nullptr; above = above->parent) {
      common += above == one ? 1 : 0;
    }
  }
  return common;
}

std::vector<std::string> active_ports(hwloc_obj_t card) {
  constexpr std::string_view active = "4";
  std::vector<std::string> ports;
  for (int port = 1;; ++port) {
    const char* state = hwloc_obj_get_info_by_name(card, concat("Port", port, "State").c_str());
    if (state == nullptr) return ports;
    if (state == active) ports.push_back(concat(card->name, ':', port));
  }
}

}  // namespace

Topology::Topology(const std::string& xml) {
  hwloc_topology_t topology = nullptr;
  check_system(hwloc_topology_init(&topology), "starting hwloc");
  topology_.reset(topology, hwloc_topology_destroy);
  // These would start each vendor's runtime, and caches cost files for every core.
  for (const char* component : {"cuda", "nvml", "opencl", "rsmi", "levelzero", "gl"}) {
    hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, component);
  }
  hwloc_topology_set_cache_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_NONE);
  hwloc_topology_set_io_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_IMPORTANT);
  if (!xml.empty()) {
    check_system(
        hwloc_topology_set_xmlbuffer(topology, xml.c_str(), static_cast<int>(xml.size() + 1)),
        "reading a topology");
  }
  check_system(hwloc_topology_load(topology), "reading the machine's topology");
}

const Topology& Topology::of_this_host() {
  static const Topology loaded("");
  return loaded;
}

Topology Topology::from_xml(const std::string& xml) { return Topology(xml); }

std::uint64_t Topology::near_devices(std::span<const DeviceInfo> devices) const {
  std::uint64_t near = 0;
  for (const DeviceInfo& device : devices) {
    const Cores cores = own_cores_near(topology_.get(), device);
    if (hwloc_bitmap_iszero(cores.get()) == 0) near |= 1ULL << device.index;
  }
  return near;
}

std::string Topology::nearest_card(const DeviceInfo& device, int turn) const {
  hwloc_topology_t topology = topology_.get();
  const hwloc_obj* user = hwloc_get_pcidev_by_busidstring(topology, device.pci_address.c_str());
  if (user == nullptr) {
    user = hwloc_get_obj_covering_cpuset(topology, cores_of_this_thread(topology).get());
  }
  std::map<int, std::vector<std::string>> by_kinship;
  for (hwloc_obj_t card = nullptr; (card = hwloc_get_next_osdev(topology, card)) != nullptr;) {
    if (card->attr->osdev.type != HWLOC_OBJ_OSDEV_OPENFABRICS) continue;
    for (const std::string& port : active_ports(card))
      by_kinship[kinship(user, card)].push_back(port);
  }
  if (by_kinship.empty()) return {};
  const std::vector<std::string>& nearest = by_kinship.rbegin()->second;
  return nearest[turn % nearest.size()];
}

int Topology::cores_of_a_rank(int ranks) const {
  hwloc_topology_t topology = topology_.get();
  const int cores = hwloc_get_nbobjs_inside_cpuset_by_type(
      topology, cores_of_this_thread(topology).get(), HWLOC_OBJ_CORE);
  return cores == hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_CORE) ? cores / ranks : cores;
}

void Topology::bind_near(const DeviceInfo& device) const {
  const Cores cores = own_cores_near(topology_.get(), device);
  if (hwloc_bitmap_iszero(cores.get()) == 0) {
    hwloc_set_cpubind(topology_.get(), cores.get(), HWLOC_CPUBIND_THREAD);
  }
}

}  // namespace weft

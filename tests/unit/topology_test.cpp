#include "src/topology.hpp"

#include <gtest/gtest.h>

#include "src/text.hpp"

namespace test {
namespace {

using weft::concat;

std::string pci_device(int bus, const std::string& kind, const std::string& inside = "") {
  return concat(R"(<object type="PCIDev" pci_busid="0000:0)", bus, R"(:00.0" pci_type=")", kind,
                R"( [0000:0000] [0000:0000] 00">)", inside, "</object>");
}

std::string gpu(int bus) { return pci_device(bus, "0302"); }

std::string card(int bus, const std::string& name, bool active) {
  return pci_device(
      bus, "0207",
      concat(R"(<object type="OSDev" osdev_type="3" name=")", name,
             R"("><info name="Port1State" value=")", active ? 4 : 1, R"("/></object>)"));
}

std::string bridge(int first_bus, const std::string& inside) {
  return concat(R"(<object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[0)",
                first_bus, "-0", first_bus + 2, R"(]">)", inside, "</object>");
}

weft::Topology machine_with(const std::string& bridges) {
  const std::string sets = R"(os_index="0" cpuset="0x1" complete_cpuset="0x1" nodeset="0x1" )"
                           R"(complete_nodeset="0x1")";
  return weft::Topology::from_xml(
      concat(R"(<?xml version="1.0" encoding="UTF-8"?>)", '\n', R"(<topology version="2.0">)",
             R"(<object type="Machine" allowed_cpuset="0x1" allowed_nodeset="0x1" )", sets,
             R"(><object type="NUMANode" )", sets, R"(/><object type="PU" )", sets, "/>", bridges,
             "</object></topology>"));
}

std::string card_for(const weft::Topology& topology, int bus, int turn) {
  weft::DeviceInfo device;
  device.pci_address = concat("0000:0", bus, ":00.0");
  return topology.nearest_card(device, turn);
}

TEST(Topology, AGpuGetsTheNearestActivePortAndRanksTakeTurnsAmongEquals) {
  const weft::Topology topology =
      machine_with(bridge(1, gpu(1) + card(2, "mlx5_0", true) + card(3, "mlx5_1", true)) +
                   bridge(4, gpu(4) + card(5, "mlx5_2", false) + card(6, "mlx5_3", true)));
  EXPECT_EQ(card_for(topology, 1, 0), "mlx5_0:1");
  EXPECT_EQ(card_for(topology, 1, 1), "mlx5_1:1");
  EXPECT_EQ(card_for(topology, 4, 0), "mlx5_3:1");
  EXPECT_EQ(card_for(topology, 4, 1), "mlx5_3:1");
}

TEST(Topology, WithoutAnActivePortTheChoiceIsLeftOpen) {
  EXPECT_EQ(card_for(machine_with(bridge(1, gpu(1) + card(2, "mlx5_0", false))), 1, 0), "");
}

}  // namespace
}  // namespace test

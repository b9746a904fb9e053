#pragma once

#include <cstring>

#include "src/device.hpp"
#include "src/pages.hpp"

namespace weft {

/// Calls have finished when they return, so there is nothing to order or wait for.
class CpuDevice : public Device {
 public:
  [[nodiscard]] const DeviceInfo& info() const override { return info_; }

  void adopt_thread() const override {}
  void adopt_helper_thread() const override {}
  [[nodiscard]] bool sees_finished_rdma_writes() const override { return false; }
  Memory allocate(std::size_t bytes) override { return pages::allocate(bytes); }
  Memory allocate_zeroed(std::size_t bytes) override { return allocate(bytes); }
  SharedMemory allocate_shared(std::size_t bytes) override { return pages::allocate_shared(bytes); }

  Memory map(const IpcHandle& /*handle*/, const Descriptor& file, std::size_t bytes) override {
    return pages::map(file, bytes);
  }

  std::optional<SharedMemory> share(std::byte* start, std::size_t bytes) override {
    return pages::share(start, bytes);
  }

  void reach(int /*device*/) override {}
  Memory allocate_host_visible(std::size_t bytes) override { return allocate(bytes); }
  Memory pin(Memory pages, std::size_t /*bytes*/) override { return pages; }
  [[nodiscard]] const char* objection_to(const void* /*pointer*/) const override { return nullptr; }

  void copy(const void* from, void* to, std::size_t bytes, Stream /*stream*/) override {
    std::memmove(to, from, bytes);
  }
  void copy_now(const void* from, void* to, std::size_t bytes) override {
    copy(from, to, bytes, {});
  }

  OwnedStream create_stream() override { return {}; }
  void synchronize(Stream /*stream*/) override {}
  void drain() override {}
  void await_collectives() override {}
  [[nodiscard]] bool is_quiet() const override { return true; }
  [[nodiscard]] bool is_per_thread(Stream /*stream*/) const override { return false; }
  void follow(Stream /*earlier*/, Stream /*later*/) override {}
  void before_collective(Stream /*stream*/) override {}
  void after_collective(Stream /*stream*/) override {}
  [[nodiscard]] bool is_capturing() const override { return false; }
  void become_sibling(std::uint64_t /*communicator*/, int /*rank*/,
                      std::function<void(const Error&)> /*report*/) override {}

 private:
  [[nodiscard]] int make_current(int index) const noexcept override { return index; }

  DeviceInfo info_ = cpu_info();
};

}  // namespace weft

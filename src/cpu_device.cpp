#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <thread>

#include "src/device.hpp"
#include "src/text.hpp"

namespace weft {

namespace {

Memory map_pages(std::size_t bytes, int flags, int file) {
  void* pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, flags, file, 0);
  check_system(pages == MAP_FAILED ? -1 : 0, "mapping memory");
  return {static_cast<std::byte*>(pages), [bytes](std::byte* start) { munmap(start, bytes); }};
}

/// Calls have finished when they return, so there is nothing to order or wait for.
class CpuDevice final : public Device {
 public:
  [[nodiscard]] const DeviceInfo& info() const override { return info_; }

  Memory allocate(std::size_t bytes) override {
    return map_pages(bytes, MAP_PRIVATE | MAP_ANONYMOUS, -1);
  }

  SharedMemory allocate_shared(std::size_t bytes) override {
    Descriptor file(check_system(memfd_create("weft", MFD_CLOEXEC), "creating shared memory"));
    check_system(ftruncate(file.number(), static_cast<off_t>(bytes)), "sizing shared memory");
    Memory memory = map({}, file, bytes);
    return {std::move(memory), {}, std::move(file)};
  }

  Memory map(const IpcHandle& /*handle*/, const Descriptor& file, std::size_t bytes) override {
    return map_pages(bytes, MAP_SHARED, file.number());
  }

  Memory allocate_host_visible(std::size_t bytes) override { return allocate(bytes); }
  [[nodiscard]] const char* objection_to(const void* /*pointer*/) const override { return nullptr; }

  void copy(const void* from, void* to, std::size_t bytes, Stream /*stream*/) override {
    std::memmove(to, from, bytes);
  }
  void upload(const void* from, void* to, std::size_t bytes) override { copy(from, to, bytes, {}); }

  OwnedStream create_stream() override { return {}; }
  void synchronize(Stream /*stream*/) override {}
  void drain() override {}
  void follow(Stream /*earlier*/, Stream /*later*/) override {}
  void before_collective(Stream /*stream*/) override {}
  void after_collective(Stream /*stream*/) override {}

 private:
  [[nodiscard]] int make_current(int index) const noexcept override { return index; }

  DeviceInfo info_ = cpu_info();
};

}  // namespace

DeviceInfo cpu_info() {
  DeviceInfo info;
  info.name = info.uuid = "CPU";
  info.multiprocessors = static_cast<int>(std::thread::hardware_concurrency());
  info.memory_bytes = static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  return info;
}

std::unique_ptr<Device> open_cpu() { return std::make_unique<CpuDevice>(); }

}  // namespace weft

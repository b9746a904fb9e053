#include "tests/support/pattern.hpp"

#include <array>

namespace test {

void Pattern::write(weft::Range elements, Guarded& memory, Index byte) const {
  for (Index done = 0; done < elements.count;) {
    const Index phase = (elements.first + done) % period;
    const Index run = std::min(period - phase, elements.count - done);
    memory.set_bytes(byte + done * element_,
                     std::span(bytes_).subspan(phase * element_, run * element_));
    done += run;
  }
}

std::uint64_t bits_of(Payload payload, std::uint64_t seed, Index index) {
  switch (payload) {
    case Payload::zeros: return 0;
    case Payload::ones: return ~std::uint64_t{0};
    case Payload::counters: return (seed % 256 + index) % 256;
    case Payload::sign_bits: return hash(seed, index) & 0x8000'0000'8000'8000;
    default: return hash(seed, index);
  }
}

Pattern bit_pattern(weft::Type type, Index needed, std::uint64_t seed, Payload payload) {
  return weft::visit(type, [&]<class T>(T) {
    return Pattern(needed, [&](Index i) {
      std::array<std::byte, sizeof(T)> element{};
      const std::uint64_t bits = bits_of(payload, seed, i);
      std::memcpy(element.data(), &bits, sizeof(T));
      return element;
    });
  });
}

}  // namespace test

// The stand-in's memory: allocations of exactly the size asked for, copies and fills.

#include <algorithm>
#include <cstring>

#include "driver.h"

namespace {

// No address of a card is the host's, and none comes twice.
constexpr uint64_t FIRST_ADDRESS = 1ull << 50;

struct Allocation {
  int card;
  // It has bytes only while work may use it.
  Window window;
  // A graph has made it, and makes it again in each replay.
  bool is_of_graph;
  bool is_freed = false;
};

// Never destroyed, since other exit handlers may still call.
auto &allocations = *new std::map<uint64_t, Allocation>;
uint64_t next_address = FIRST_ADDRESS;

bool poses_as_a_card(uint64_t address) {
  return stand_in.takes_host_memory && address >= 4096 && address < FIRST_ADDRESS;
}

uint64_t reserve(size_t size, bool is_of_graph) {
  require(size, CUDA_ERROR_INVALID_VALUE);
  require(stand_in.used_bytes + int64_t(size) <= stand_in.memory_bytes, CUDA_ERROR_OUT_OF_MEMORY);
  const uint64_t address = next_address;
  allocations[address] = {current()->card, {address, size, nullptr}, is_of_graph};
  next_address += (size + 511) / 256 * 256;
  stand_in.used_bytes += size, stand_in.live++, stand_in.allocations++;
  stand_in.peak_bytes = std::max(stand_in.peak_bytes, stand_in.used_bytes);
  return address;
}

void make_usable(uint64_t address) {
  Window &window = allocations.at(address).window;
  window.bytes = new uint8_t[window.size];
  memset(window.bytes, 0xa5, std::min<size_t>(window.size, 1 << 24));
}

// A stream's next allocation may take the same room, so it counts as free at once.
void release(uint64_t address, bool is_in_graph) {
  const auto place = allocations.find(address);
  require(place != allocations.end() && !place->second.is_freed, CUDA_ERROR_INVALID_VALUE);
  require(place->second.is_of_graph == is_in_graph, CUDA_ERROR_INVALID_VALUE);
  require(place->second.card == current()->card, CUDA_ERROR_INVALID_CONTEXT);
  place->second.is_freed = true;
  stand_in.used_bytes -= place->second.window.size, stand_in.live--;
}

void make_unusable(uint64_t address) {
  Allocation &allocation = allocations.at(address);
  if (!allocation.window.bytes) throw Fault("memory is freed before it is allocated");
  delete[] allocation.window.bytes;
  allocation.window.bytes = nullptr;
  if (!allocation.is_of_graph) allocations.erase(address);
}

uint8_t *bytes_at(int card, CUdeviceptr address, size_t size) {
  const Window window = find_allocation(card, address, size);
  return window.bytes + (address - window.first);
}

void copy(CUDA_MEMCPY2D sides, CUstream stream) {
  require(std::max(sides.srcPitch, sides.dstPitch) <= INT32_MAX, CUDA_ERROR_INVALID_VALUE);
  const bool is_upload = sides.srcMemoryType == CU_MEMORYTYPE_HOST;
  enqueue(stream, WORK, [sides, is_upload, card = current()->card] {
    for (size_t row = 0, width = sides.WidthInBytes; row < sides.Height; row++) {
      const size_t from = row * sides.srcPitch, to = row * sides.dstPitch;
      if (is_upload)
        memcpy(bytes_at(card, sides.dstDevice + to, width), (char *)sides.srcHost + from, width);
      else
        memcpy((char *)sides.dstHost + to, bytes_at(card, sides.srcDevice + from, width), width);
    }
  });
  if (!is_upload) stand_in.bytes_to_host += sides.Height * sides.WidthInBytes;
}

void copy(CUmemorytype from, const void *host, CUdeviceptr device, size_t size, CUstream stream) {
  CUDA_MEMCPY2D sides = {};
  sides.srcMemoryType = from, sides.WidthInBytes = size, sides.Height = 1;
  sides.srcHost = sides.dstHost = (void *)host, sides.srcDevice = sides.dstDevice = device;
  copy(sides, stream);
}

}  // namespace

Window find_allocation(int card, uint64_t address, uint64_t size) {
  if (poses_as_a_card(address)) return {4096, FIRST_ADDRESS - 4096, (uint8_t *)4096};
  auto place = allocations.upper_bound(address);
  if (place == allocations.begin() || (--place)->second.card != card ||
      !place->second.window.bytes || address - place->first + size > place->second.window.size)
    throw Fault("an access is outside every allocation of its card");
  return place->second.window;
}

ENTRY(PLAIN, cuMemAlloc, (CUdeviceptr * address, size_t size), {
  expect_no_capture();
  make_usable(*address = reserve(size, false));
})
// NVIDIA's waits for the whole device. This one only counts as such, so that it hides no fault.
ENTRY(GIVES_BACK, cuMemFree, (CUdeviceptr address), {
  expect_no_capture();
  release(address, false);
  make_unusable(address);
  stand_in.waits++, stand_in.device_waits++;
})
ENTRY(PLAIN, cuMemAllocAsync, (CUdeviceptr * address, size_t size, CUstream stream), {
  if (!is_capturing(stream)) expect_no_capture();
  *address = reserve(size, is_capturing(stream));
  enqueue(stream, ALLOCATION, [made = *address] { make_usable(made); });
})
ENTRY(GIVES_BACK, cuMemFreeAsync, (CUdeviceptr address, CUstream stream), {
  if (!is_capturing(stream)) expect_no_capture();
  release(address, is_capturing(stream));
  enqueue(stream, FREE, [address] { make_unusable(address); });
})
ENTRY(PLAIN, cuPointerGetAttribute, (void *card, CUpointer_attribute attribute, CUdeviceptr at), {
  require(attribute == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CUDA_ERROR_INVALID_VALUE);
  *(int *)card = 0;
  if (poses_as_a_card(at)) return;
  auto place = allocations.upper_bound(at);
  require(place != allocations.begin(), CUDA_ERROR_INVALID_VALUE);
  place--;
  require(at - place->first < place->second.window.size, CUDA_ERROR_INVALID_VALUE);
  *(int *)card = place->second.card;
})

ENTRY(PLAIN, cuMemsetD32Async, (CUdeviceptr to, unsigned value, size_t count, CUstream stream), {
  require(to % 4 == 0, CUDA_ERROR_INVALID_VALUE);
  enqueue(stream, WORK, [=, card = current()->card] {
    if (count) std::fill_n((unsigned *)bytes_at(card, to, 4 * count), count, value);
  });
})
ENTRY(PLAIN, cuMemcpyHtoDAsync, (CUdeviceptr to, const void *from, size_t size, CUstream stream),
      copy(CU_MEMORYTYPE_HOST, from, to, size, stream))
ENTRY(PLAIN, cuMemcpyDtoHAsync, (void *to, CUdeviceptr from, size_t size, CUstream stream),
      copy(CU_MEMORYTYPE_DEVICE, to, from, size, stream))
ENTRY(PLAIN, cuMemcpy2DAsync, (const CUDA_MEMCPY2D *sides, CUstream stream), copy(*sides, stream))

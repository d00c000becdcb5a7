// A stand-in for libcuda.so.1. It runs no kernel, and ends the process at any call that breaks a
// rule of the driver API, at a thread's end if it leaves a context current, or at exit if
// something was never released.
//
// MOCK_CUDA holds its settings, as in "gpu0=75 gpu1=90 taken1=1":
//
//     version  the driver's CUDA version      gpuN    a GPU's compute capability, or 0 for none
//     init     the result of cuInit           takenN  whether another process has it
//     fatbin   the result of loading one      memory  the bytes of a GPU
//     fault    the result of every call in a context, once a kernel has been launched
#include <cuda.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <thread>
#include <vector>

#define REQUIRE(rule) \
    if (!(rule)) fprintf(stderr, "mock libcuda: %s breaks `%s`\n", __func__, #rule), abort()
#define LOCK const std::lock_guard lock(mutex)
#define IN_CONTEXT                              \
    REQUIRE(current() && current()->holds > 0); \
    if (current()->fault) return current()->fault

struct Stream {
    int launches;
    std::set<std::thread::id> starters;  // of the work that may still be running
    std::thread::id capturer;
    bool is_capture_broken;

    bool is_capturing() const { return capturer != std::thread::id(); }
};

struct CUctx_st {
    int holds;
    CUresult fault;
    std::map<CUstream, Stream> streams;  // null is the legacy stream
};

namespace {

constexpr int GPUS = 2, SHARED_BYTES = 228 << 10;
enum Kind { STREAM, MODULE, FUNCTION, MEMORY, GRAPH, EXECUTABLE, EVENT };

struct Object {
    Kind kind;
    CUcontext context;
    size_t bytes;  // of memory, or of the shared memory that a function may have
    const void* module;
};

std::recursive_mutex mutex;
CUctx_st contexts[GPUS];

struct Stack : std::vector<CUcontext> {
    ~Stack() { REQUIRE(empty()); }
};
thread_local Stack stack;

CUcontext current() { return stack.empty() ? nullptr : stack.back(); }

struct Objects : std::map<const void*, Object> {
    ~Objects() {
        REQUIRE(empty());
        for (const CUctx_st& context : contexts) REQUIRE(context.holds == 0);
    }
} objects;

long setting(const std::string& name, long otherwise = 0) {
    const char* found = strstr(getenv("MOCK_CUDA"), (name + "=").c_str());
    return found ? atol(found + name.size() + 1) : otherwise;
}

int capability(int gpu) { return setting("gpu" + std::to_string(gpu), gpu == 0 ? 90 : 0); }

bool is_live(const void* handle, Kind kind) {
    const auto found = objects.find(handle);
    return found != objects.end() && found->second.kind == kind &&
           found->second.context == current();
}

// Work from any thread but the one that captures a stream would end up in its graph.
Stream& state(CUstream stream) {
    REQUIRE(current() && (!stream || is_live(stream, STREAM)));
    Stream& found = current()->streams[stream];
    REQUIRE(!found.is_capturing() || found.capturer == std::this_thread::get_id());
    return found;
}

// Other threads' work is taken to use only their own memory and modules.
bool is_running() {
    for (const auto& [_, stream] : current()->streams)
        if (stream.starters.contains(std::this_thread::get_id())) return true;
    return false;
}

bool holds(CUdeviceptr address, size_t bytes) {
    auto after = objects.upper_bound((const void*)address);
    if (after == objects.begin()) return false;
    const auto& [start, object] = *--after;
    return is_live(start, MEMORY) && address + bytes <= (uintptr_t)start + object.bytes;
}

size_t free_bytes() {
    size_t bytes = setting("memory", 1l << 32);
    for (const auto& [_, object] : objects) bytes -= object.kind == MEMORY ? object.bytes : 0;
    return bytes;
}

template <class Handle>
CUresult create(Handle* handle, Kind kind, size_t bytes = 0, const void* module = nullptr) {
    LOCK;
    IN_CONTEXT;
    void* address = calloc(bytes + 1, 1);
    objects[address] = {kind, current(), bytes, module};
    *handle = (Handle)address;
    return CUDA_SUCCESS;
}

CUresult destroy(const void* handle, Kind kind) {
    LOCK;
    REQUIRE(current() && current()->holds > 0 && is_live(handle, kind));
    if (kind == MODULE || kind == MEMORY) REQUIRE(!is_running());
    std::erase_if(objects,
                  [&](auto& at) { return at.first == handle || at.second.module == handle; });
    return current()->fault;
}

CUresult start(CUstream stream) {
    IN_CONTEXT;
    if (!state(stream).is_capturing()) state(stream).starters.insert(std::this_thread::get_id());
    return CUDA_SUCCESS;
}

CUresult start_kernels(CUstream stream) {
    const CUresult result = start(stream);
    ++state(stream).launches;
    current()->fault = CUresult(setting("fault"));
    return result;
}

bool is_launchable(CUfunction function, unsigned x, unsigned y, unsigned threads, unsigned shared) {
    REQUIRE(is_live(function, FUNCTION));
    return x >= 1 && x < 1u << 31 && y >= 1 && y < 1 << 16 && threads <= 1024 &&
           shared <= objects[function].bytes;
}

}  // namespace

CUresult cuDriverGetVersion(int* version) {
    *version = setting("version", CUDA_VERSION);
    return CUDA_SUCCESS;
}

CUresult cuInit(unsigned) { return CUresult(setting("init")); }

// NVRTC looks here for the driver's cache.
CUresult cuGetExportTable(const void**, const CUuuid*) { return CUDA_ERROR_NOT_FOUND; }

CUresult cuGetErrorString(CUresult code, const char** text) {
    *text = code <= CUDA_ERROR_UNKNOWN ? "a mock failure" : nullptr;
    return *text ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDeviceGetCount(int* count) {
    *count = capability(1) ? 2 : 1;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
    REQUIRE(ordinal < GPUS && capability(ordinal));
    *device = ordinal;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char* name, int length, CUdevice device) {
    snprintf(name, length, "Mock %d", device);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
    const std::map<CUdevice_attribute, int> values = {
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, capability(device) / 10},
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, capability(device) % 10},
        {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, SHARED_BYTES},
        {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 132},
        {CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, 50 << 20},
    };
    *value = values.at(attribute);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
    LOCK;
    if (setting("taken" + std::to_string(device))) return CUDA_ERROR_DEVICE_UNAVAILABLE;
    ++(*context = &contexts[device])->holds;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
    LOCK;
    REQUIRE(contexts[device].holds > 0);
    if (--contexts[device].holds > 0) return CUDA_SUCCESS;
    for (const auto& [_, object] : objects) REQUIRE(object.context != &contexts[device]);
    contexts[device] = {};
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext context) {
    LOCK;
    REQUIRE(context && context->holds > 0);
    stack.push_back(context);
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext* context) {
    REQUIRE(current());
    *context = current();
    stack.pop_back();
    return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext* context) {
    *context = current();
    return CUDA_SUCCESS;
}

CUresult cuStreamCreateWithPriority(CUstream* to, unsigned, int) { return create(to, STREAM); }
CUresult cuStreamDestroy(CUstream stream) { return destroy(stream, STREAM); }

CUresult cuStreamGetCtx(CUstream stream, CUcontext* context) {
    LOCK;
    REQUIRE(stream ? objects.at(stream).kind == STREAM : current() != nullptr);
    *context = stream ? objects.at(stream).context : current();
    return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream handle) {
    LOCK;
    Stream& stream = state(handle);
    stream.is_capture_broken |= stream.is_capturing();
    if (stream.is_capturing()) return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    stream.starters.clear();
    return current()->fault;
}

CUresult cuStreamBeginCapture(CUstream handle, CUstreamCaptureMode) {
    LOCK;
    Stream& stream = state(handle);
    if (!handle) return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    if (stream.is_capturing()) return CUDA_ERROR_ILLEGAL_STATE;
    stream.capturer = std::this_thread::get_id();
    stream.is_capture_broken = false;
    return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream handle, CUgraph* graph) {
    LOCK;
    Stream& stream = state(handle);
    REQUIRE(stream.is_capturing());
    stream.capturer = {};
    return stream.is_capture_broken ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : create(graph, GRAPH);
}

// No function of the driver's. It gives the kernels and graphs that a GPU's stream has started.
extern "C" int mock_launches(int gpu, CUstream stream) {
    LOCK;
    return contexts[gpu].streams[stream].launches;
}

CUresult cuEventCreate(CUevent* to, unsigned) { return create(to, EVENT); }
CUresult cuEventDestroy(CUevent event) { return destroy(event, EVENT); }

CUresult cuEventRecord(CUevent event, CUstream stream) {
    LOCK;
    REQUIRE(is_live(event, EVENT));
    return start(stream);
}

#undef cuEventElapsedTime
extern "C" CUresult cuEventElapsedTime(float* milliseconds, CUevent first, CUevent last) {
    LOCK;
    REQUIRE(is_live(first, EVENT) && is_live(last, EVENT) && !is_running());
    *milliseconds = 250;
    return CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
    REQUIRE((uintptr_t)image % 8 == 0);
    const bool is_fatbin = *(const uint32_t*)image == 0xba55ed50;
    REQUIRE(is_fatbin || memcmp(image, "\177ELF", 4) == 0);
    return is_fatbin && setting("fatbin") ? CUresult(setting("fatbin")) : create(module, MODULE);
}

CUresult cuModuleUnload(CUmodule module) { return destroy(module, MODULE); }

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char*) {
    LOCK;
    REQUIRE(is_live(module, MODULE));
    return create(function, FUNCTION, 48 << 10, module);
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int bytes) {
    LOCK;
    REQUIRE(is_live(function, FUNCTION) && bytes <= SHARED_BYTES - 1024);
    REQUIRE(attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
    objects[function].bytes = bytes;
    return CUDA_SUCCESS;
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, CUfunction function, int threads,
                                                     size_t shared) {
    LOCK;
    *blocks = is_launchable(function, 1, 1, threads, shared) ? 2 : 0;
    return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned x, unsigned y, unsigned, unsigned threads,
                        unsigned, unsigned, unsigned shared, CUstream stream, void** parameters,
                        void** extra) {
    LOCK;
    REQUIRE(parameters[0] && !extra);
    const bool is_valid = is_launchable(function, x, y, threads, shared);
    return is_valid ? start_kernels(stream) : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
    LOCK;
    REQUIRE(bytes > 0);
    return bytes > free_bytes() ? CUDA_ERROR_OUT_OF_MEMORY : create(address, MEMORY, bytes);
}

CUresult cuMemFree(CUdeviceptr address) { return destroy((const void*)address, MEMORY); }

CUresult cuMemGetInfo(size_t* free, size_t* total) {
    LOCK;
    IN_CONTEXT;
    *free = free_bytes();
    *total = setting("memory", 1l << 32);
    return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
    LOCK;
    REQUIRE(holds(to, bytes));
    memcpy((void*)to, from, bytes);
    return start(stream);
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
    LOCK;
    REQUIRE(holds(from, bytes));
    memcpy(to, (const void*)from, bytes);
    return start(stream);
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
    LOCK;
    REQUIRE(holds(to, bytes));
    return cuMemcpyDtoHAsync((void*)to, from, bytes, stream);
}

CUresult cuGraphCreate(CUgraph* to, unsigned) { return create(to, GRAPH); }
CUresult cuGraphDestroy(CUgraph graph) { return destroy(graph, GRAPH); }
CUresult cuGraphExecDestroy(CUgraphExec graph) { return destroy(graph, EXECUTABLE); }

// Nodes are numbered from one, and each must wait for the one before it.
CUresult cuGraphAddKernelNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* after,
                              size_t count, const CUDA_KERNEL_NODE_PARAMS* kernel) {
    LOCK;
    REQUIRE(is_live(graph, GRAPH) && kernel->kernelParams[0] && !kernel->extra);
    size_t& nodes = objects[graph].bytes;
    REQUIRE(nodes == 0 ? count == 0 : count == 1 && after[0] == (CUgraphNode)nodes);
    *node = (CUgraphNode)++nodes;
    const bool is_valid = is_launchable(kernel->func, kernel->gridDimX, kernel->gridDimY,
                                        kernel->blockDimX, kernel->sharedMemBytes);
    return is_valid ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGraphInstantiate(CUgraphExec* executable, CUgraph graph, unsigned long long) {
    LOCK;
    REQUIRE(is_live(graph, GRAPH));
    return create(executable, EXECUTABLE);
}

CUresult cuGraphLaunch(CUgraphExec graph, CUstream stream) {
    LOCK;
    REQUIRE(is_live(graph, EXECUTABLE));
    return start_kernels(stream);
}

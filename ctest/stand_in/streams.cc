// The stand-in's streams, events and graphs.
//
// Commands form a graph of what must come first. A wait runs only the commands that its goal needs.
// A stream that captures keeps its commands in a list instead, which a replay puts on a stream.

#include <cstdio>
#include <set>
#include <thread>

#include "driver.h"

struct Command {
  std::vector<std::shared_ptr<Command>> after;
  std::function<void()> work;
  Effort effort;
  bool is_done = false;
};

struct CUgraph_st {
  std::vector<Command> commands;
};

struct CUgraphExec_st : CUgraph_st {};

struct Capture : CUgraph_st {
  CUstream origin;
  CUstreamCaptureMode mode;
  std::thread::id thread = std::this_thread::get_id();
  bool is_spoiled = false, has_ended = false;
};

struct CUstream_st {
  CUcontext context;
  // It keeps in order with the legacy stream.
  bool blocks;
  std::shared_ptr<Command> last = nullptr;
  std::shared_ptr<Capture> capture = nullptr;
};

struct CUevent_st {
  CUcontext context;
  std::shared_ptr<Command> last = nullptr;
  // The one in which it was last recorded, if any.
  std::shared_ptr<Capture> capture = nullptr;
};

namespace {

// Never destroyed, since other exit handlers may still call.
struct Everything {
  CUstream_st legacy[2] = {{primary_context(0), true}, {primary_context(1), true}};
  std::set<CUstream> streams{legacy, legacy + 1};
  // The last commands of destroyed streams.
  std::vector<std::shared_ptr<Command>> orphans;
  // Those that have not run.
  std::vector<std::shared_ptr<Command>> frees;
} &all = *new Everything;

thread_local CUstreamCaptureMode own_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

[[noreturn]] void spoil(Capture &capture, CUresult code) {
  capture.is_spoiled = true;
  throw code;
}

CUstream resolve(CUstream stream) {
  thread_local CUstream own[2];
  if (!stream || stream == CU_STREAM_LEGACY) return all.legacy + current()->card;
  if (stream == CU_STREAM_PER_THREAD) {
    CUstream &mine = own[current()->card];
    if (!mine) all.streams.insert(mine = new CUstream_st{current(), true});
    return mine;
  }
  require(all.streams.count(stream), CUDA_ERROR_INVALID_HANDLE);
  return stream;
}

bool keep_in_order(CUstream a, CUstream b) {
  const CUstream legacy = all.legacy + a->context->card;
  return a->context == b->context && a->blocks && b->blocks && (a == legacy || b == legacy);
}

// A capture that work on this stream would have to follow, without being a part of it.
Capture *implicit_capture(CUstream stream) {
  for (CUstream other : all.streams)
    if (other != stream && other->capture && keep_in_order(stream, other)) return &*other->capture;
  return nullptr;
}

CUstream usable(CUstream handle) {
  const CUstream stream = resolve(handle);
  require(stream->context == current(), CUDA_ERROR_INVALID_CONTEXT);
  if (Capture *capture = implicit_capture(stream))
    spoil(*capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
  require(!stream->capture || !stream->capture->is_spoiled, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  return stream;
}

// With no work, the command only marks its place.
std::shared_ptr<Command> append(CUstream stream, Effort effort = ALLOCATION,
                                std::function<void()> work = nullptr) {
  auto command = std::make_shared<Command>(Command{{}, work, effort});
  for (CUstream other : all.streams)
    if (other == stream || keep_in_order(stream, other)) command->after.push_back(other->last);
  stand_in.pending += effort == WORK;
  if (effort == FREE) all.frees.push_back(command);
  return stream->last = command;
}

void execute(Command &command) {
  try {
    if (command.work && !(command.effort == WORK && *stand_in.fault)) command.work();
  } catch (const Fault &fault) {
    snprintf(stand_in.fault, sizeof stand_in.fault, "%s", fault.what());
    fprintf(stderr, "libcuda's stand-in: %s\n", fault.what());
  }
  command.work = nullptr;
  command.is_done = true;
  stand_in.pending -= command.effort == WORK;
}

// Runs `goal` and all that it follows. Unless it `may_work`, it gives up at the first real work.
bool reach(const std::shared_ptr<Command> &goal, bool may_work) {
  for (std::vector<std::shared_ptr<Command>> path{goal}; !path.empty();) {
    const auto command = path.back();
    if (!command || command->is_done) {
      path.pop_back();
      if (!path.empty()) path.back()->after.pop_back();
    } else if (command->effort == WORK && !may_work) {
      return false;
    } else if (!command->after.empty()) {
      path.push_back(command->after.back());
    } else {
      execute(*command);
    }
  }
  return true;
}

// Memory goes as soon as it may, so that a use which is not ordered before its free is a fault.
void free_early() {
  std::vector<std::shared_ptr<Command>> blocked;
  for (const auto &command : all.frees)
    if (!reach(command, false)) blocked.push_back(command);
  all.frees.swap(blocked);
}

void wait_for(const std::shared_ptr<Command> &goal) {
  free_early();
  reach(goal, true);
  free_early();
}

void end_wait() {
  stand_in.waits++;
  require(!*stand_in.fault, CUDA_ERROR_ILLEGAL_ADDRESS);
}

void expect_real(CUevent event) {
  if (event->capture) spoil(*event->capture, CUDA_ERROR_CAPTURED_EVENT);
  expect_no_capture();
}

}  // namespace

void enqueue(CUstream handle, Effort effort, std::function<void()> work) {
  const CUstream stream = usable(handle);
  if (stream->capture) return stream->capture->commands.push_back({{}, work, effort});
  append(stream, effort, work);
  if (stand_in.takes_host_memory) wait_for(stream->last);
}

bool is_capturing(CUstream stream) { return bool(resolve(stream)->capture); }

void expect_no_capture() {
  if (own_mode == CU_STREAM_CAPTURE_MODE_RELAXED) return;
  for (CUstream stream : all.streams) {
    Capture *capture = stream->capture.get();
    if (!capture || capture->mode == CU_STREAM_CAPTURE_MODE_RELAXED) continue;
    const bool are_global =
        own_mode == CU_STREAM_CAPTURE_MODE_GLOBAL && capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
    if (are_global || capture->thread == std::this_thread::get_id())
      spoil(*capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  }
}

// ---- Streams and events.

ENTRY(PLAIN, cuCtxSynchronize, (), {
  for (CUstream stream : all.streams)
    if (stream->capture && stream->context == current())
      spoil(*stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  for (auto stream = all.streams.rbegin(); stream != all.streams.rend(); stream++)
    if ((*stream)->context == current()) wait_for((*stream)->last);
  for (; !all.orphans.empty(); all.orphans.pop_back()) wait_for(all.orphans.back());
  stand_in.device_waits++;
  end_wait();
})

ENTRY(PLAIN, cuStreamCreate, (CUstream * stream, unsigned flags), {
  all.streams.insert(*stream = new CUstream_st{current(), flags != CU_STREAM_NON_BLOCKING});
  stand_in.live++;
})
ENTRY(GIVES_BACK, cuStreamDestroy, (CUstream stream), {
  all.orphans.push_back(resolve(stream)->last), all.streams.erase(stream), stand_in.live--;
  delete stream;
})
ENTRY(PLAIN, cuStreamGetCtx, (CUstream stream, CUcontext *context),
      *context = resolve(stream)->context)
ENTRY(PLAIN, cuStreamSynchronize, (CUstream handle), {
  const CUstream stream = usable(handle);
  if (stream->capture) spoil(*stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  expect_no_capture();
  wait_for(append(stream));
  end_wait();
})
ENTRY(PLAIN, cuStreamWaitEvent, (CUstream handle, CUevent event, unsigned), {
  const CUstream stream = usable(handle);
  if (event->capture) {
    require(!event->capture->has_ended, CUDA_ERROR_INVALID_VALUE);
    if (stream->capture && stream->capture != event->capture)
      spoil(*stream->capture, CUDA_ERROR_STREAM_CAPTURE_MERGE);
    stream->capture = event->capture;
  } else if (stream->capture) {
    spoil(*stream->capture, CUDA_ERROR_STREAM_CAPTURE_ISOLATION);
  } else {
    append(stream)->after.push_back(event->last);
  }
})

ENTRY(PLAIN, cuEventCreate, (CUevent * event, unsigned), *event = new CUevent_st{current()},
      stand_in.live++)
ENTRY(GIVES_BACK, cuEventDestroy, (CUevent event), delete event, stand_in.live--)
ENTRY(PLAIN, cuEventRecord, (CUevent event, CUstream handle), {
  require(event->context == resolve(handle)->context, CUDA_ERROR_INVALID_HANDLE);
  const CUstream stream = usable(handle);
  event->capture = stream->capture;
  event->last = stream->capture ? nullptr : append(stream);
})
ENTRY(PLAIN, cuEventQuery, (CUevent event), {
  expect_real(event);
  require(reach(event->last, false), CUDA_ERROR_NOT_READY);
})
ENTRY(PLAIN, cuEventSynchronize, (CUevent event), {
  expect_real(event);
  wait_for(event->last);
  end_wait();
})

// ---- Graphs.

ENTRY(PLAIN, cuThreadExchangeStreamCaptureMode, (CUstreamCaptureMode * mode),
      std::swap(*mode, own_mode))
ENTRY(PLAIN, cuStreamIsCapturing, (CUstream handle, CUstreamCaptureStatus *status), {
  const CUstream stream = resolve(handle);
  require(!implicit_capture(stream), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
  *status = !stream->capture              ? CU_STREAM_CAPTURE_STATUS_NONE
            : stream->capture->is_spoiled ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                          : CU_STREAM_CAPTURE_STATUS_ACTIVE;
})
ENTRY(PLAIN, cuStreamBeginCapture, (CUstream handle, CUstreamCaptureMode mode), {
  const CUstream stream = usable(handle);
  require(stream != resolve(CU_STREAM_LEGACY), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  require(!stream->capture, CUDA_ERROR_ILLEGAL_STATE);
  stream->capture = std::make_shared<Capture>();
  stream->capture->origin = stream;
  stream->capture->mode = mode;
})
// A stream that another has been drawn into is never joined back, so that spoils the capture.
ENTRY(PLAIN, cuStreamEndCapture, (CUstream handle, CUgraph *graph), {
  const auto capture = resolve(handle)->capture;
  require(capture && capture->origin == resolve(handle), CUDA_ERROR_ILLEGAL_STATE);
  int streams = 0;
  for (CUstream stream : all.streams)
    if (stream->capture == capture) stream->capture = nullptr, streams++;
  capture->has_ended = true;
  require(!capture->is_spoiled, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  require(streams == 1, CUDA_ERROR_STREAM_CAPTURE_UNJOINED);
  *graph = new CUgraph_st(*capture), stand_in.live++;
})
ENTRY(GIVES_BACK, cuGraphDestroy, (CUgraph graph), delete graph, stand_in.live--)
ENTRY(PLAIN, cuGraphInstantiateWithFlags, (CUgraphExec * made, CUgraph graph, unsigned long long),
      *made = new CUgraphExec_st{*graph}, stand_in.live++)
ENTRY(GIVES_BACK, cuGraphExecDestroy, (CUgraphExec graph), delete graph, stand_in.live--)
ENTRY(PLAIN, cuGraphLaunch, (CUgraphExec graph, CUstream stream), {
  for (const Command &command : graph->commands) enqueue(stream, command.effort, command.work);
})

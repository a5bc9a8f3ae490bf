// What a Stream is made of. Messages go from the gatherer, or straight from the caller, into the window.
#pragma once

#include "buffer_pool.h"
#include "gatherer.h"
#include "hashmesh/stream.h"
#include "window.h"

namespace hashmesh {

struct Stream::Parts {
  Parts(const std::shared_ptr<const Daemon>& daemon, const Pipeline& pipeline, ResultHandler handler,
        const StreamOptions& options)
      : pool(daemon),
        window(daemon, pipeline, std::move(handler), options),
        gatherer(window, pool, options) {}
  ~Parts() { Cancel(); }

  void Cancel() { window.Close(absl::CancelledError("the stream was cancelled")).IgnoreError(); }

  BufferPool pool;
  Window window;
  Gatherer gatherer;
};

}  // namespace hashmesh

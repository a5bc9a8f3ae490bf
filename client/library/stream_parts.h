// What a Stream is made of. Messages go from the gatherer, or straight from the caller, to the sender.
#pragma once

#include "gatherer.h"
#include "hash_sender.h"
#include "hashmesh/stream.h"

namespace hashmesh {

struct Stream::Parts {
  Parts(const std::shared_ptr<Fleet>& fleet, const Pipeline& pipeline, ResultHandler handler,
        const StreamOptions& options)
      : sender(fleet, pipeline, std::move(handler), options), gatherer(sender, options) {}
  ~Parts() { sender.window().Cancel(); }

  HashSender sender;
  Gatherer gatherer;
};

}  // namespace hashmesh

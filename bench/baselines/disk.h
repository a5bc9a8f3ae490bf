// What the row's disk takes in plain synced writes. Failure ends the job.
#pragma once

#include <vector>

#include "bench/harness/result.h"
#include "bench/harness/settings.h"

namespace hashmesh::bench {

// Whether `settings.disk` is in memory, where a sync means nothing.
bool DiskIsMemory(const Settings& settings);

// How long one synced write of that size takes.
double SyncedWriteSeconds(const Settings& settings, size_t size_bytes);

// The rates of writing a new file of `size_bytes`, which is worth `work`, with a sync after each
// `sync_bytes`: through the page cache, and around it if the file system can.
std::vector<Rival> TimeSyncedWrites(const Settings& settings, size_t size_bytes, size_t sync_bytes,
                                    double work);

}  // namespace hashmesh::bench

#ifndef HASRUN_CLIENT_SRC_STAGING_DOWNLOAD_OUTSIDE_H_
#define HASRUN_CLIENT_SRC_STAGING_DOWNLOAD_OUTSIDE_H_

#include "client/src/staging/download.h"

namespace hasrun {

// Does, from the user's bucket, those of the downloads whose bytes an outside
// output has. They leave with a stamp, which DownloadFiles passes over.
absl::Status DownloadOutside(Session& session, const Output& output,
                             absl::Span<Download> downloads);

// As FetchBlob, for one of an outside output's files.
absl::Status FetchOutside(
    Session& session, const Output& output, const Digest& digest,
    absl::FunctionRef<absl::Status(absl::string_view)> consume);

// What SketchText gave for that file; empty if none is on record.
std::string SketchOfOutside(Session& session, const Output& output,
                            const Digest& digest);

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_STAGING_DOWNLOAD_OUTSIDE_H_

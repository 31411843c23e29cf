#ifndef HASRUN_CLIENT_SRC_OBSERVE_SCOPE_H_
#define HASRUN_CLIENT_SRC_OBSERVE_SCOPE_H_

#include <map>
#include <optional>
#include <set>
#include <string>

#include "client/src/base/subtrees.h"
#include "client/src/observe/history.h"
#include "client/src/observe/rules.h"

namespace hasrun {

// Which paths of a trace count, and which of them are in the workspace.
class Scope {
 public:
  Scope(const History& history, const Circumstances& circumstances);

  // Notes which of the user's patterns mattered.
  bool IsIgnored(const std::string& path);
  const std::set<std::string>& patterns_used() const { return patterns_used_; }

  bool IsTemporary(absl::string_view path) const;
  // A directory that every caller has, or one that leads to such a directory.
  bool GoesWithoutSaying(absl::string_view path, const Stamp& stamp) const;

  // Whether this is a link by which the user made an outside directory a part
  // of the workspace.
  bool IsLinkedIn(const std::string& link) const {
    return linked_.contains(link);
  }

  // A real path as the workspace has it: through such a link if need be.
  struct Place {
    std::string path;
    // The command got there from the workspace.
    bool relative = false;
    // If it got behind that link by another way, the link.
    std::optional<std::string> bypassed_link;
  };
  Place Locate(const std::string& real, const Access& access) const;

  // For messages.
  std::string Show(const std::string& path) const;

 private:
  const Circumstances& circumstances_;
  const Subtrees left_out_;
  // Each such link, and its real directory.
  std::map<std::string, std::string> linked_;
  std::set<std::string> patterns_used_;
};

}  // namespace hasrun

#endif  // HASRUN_CLIENT_SRC_OBSERVE_SCOPE_H_

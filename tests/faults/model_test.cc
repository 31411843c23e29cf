// The workload against a daemon in this process: through restarts, power cuts
// and disk errors.
#include <filesystem>
#include <iostream>

#include "server/daemon.h"
#include "tests/faults/faulty_disk.h"
#include "tests/faults/workload.h"

namespace hasrun {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

class ModelTest : public testing::Test {
 protected:
  void TearDown() override { daemon_.reset(); }

  absl::Status Start(Workload& workload) {
    daemon_.reset();
    // The socket is no part of what is on the disk.
    const std::string address = "unix:" + scratch_ / "socket";
    ASSIGN_OR_RETURN(daemon_, Daemon::Start({.directory = disk_path_ + "/data",
                                             .rpc = {.listen = {address}},
                                             .cache = options_}));
    workload.Attach({address});
    return absl::OkStatus();
  }

  // The daemon has stopped, and the image is the disk from now on.
  void BootFromImage() {
    std::filesystem::remove_all(disk_path_);
    std::filesystem::rename(image_path_, disk_path_);
  }

  // One life of the daemon. The power goes before a random call to the disk,
  // be that in recovery, under load or while it stops.
  void CutPowerOnce(const std::optional<std::string>& ignored_syncs) {
    {
      FaultyDisk disk(disk_path_);
      disk.IgnoreSyncs(ignored_syncs);
      std::mt19937_64 luck(random_());
      const auto cut = [&] {
        workload_.Interrupt();
        disk.CutPower(image_path_, luck() % 2 == 0 ? &luck : nullptr);
      };
      int calls_left = static_cast<int>(random_() % 260);
      disk.SetHook([&](const DiskCall& call) {
        if (call.kind != DiskCall::Kind::kRead && calls_left-- == 0) cut();
        return 0;
      });
      workload_.Resume();
      ASSERT_OK(Start(workload_));
      workload_.Verify();
      if (random_() % 8 == 0) {
        EXPECT_OK(workload_.Tidy());
      }
      workload_.Run({.calls = 50});
      daemon_.reset();
      if (calls_left >= 0) cut();
    }
    BootFromImage();
  }

  // A start and a stop, cut several times just before each sync of a directory.
  // That is when the most names are in doubt, and random cuts seldom meet it.
  void CutAtEachSyncOfADirectory() {
    std::vector<std::string> images;
    {
      FaultyDisk disk(disk_path_);
      disk.SetHook([&](const DiskCall& call) {
        if (call.kind != DiskCall::Kind::kSync ||
            !std::filesystem::is_directory(call.Path()))
          return 0;
        for (int i = 0; i < Rounds(4, 100); ++i) {
          images.push_back(scratch_ / absl::StrCat(images.size()));
          disk.CutPower(images.back(), &random_);
        }
        return 0;
      });
      ASSERT_OK(Start(workload_));
      daemon_.reset();
    }
    ASSERT_THAT(images, Not(IsEmpty()));
    for (const std::string& image : images) {
      std::filesystem::rename(image, image_path_);
      BootFromImage();
      const FaultyDisk without_waiting_for_syncs(disk_path_);
      Workload workload(random_(), options_.clock);
      workload.Follow(workload_);
      ASSERT_OK(Start(workload)) << image;
      workload.Verify();
      daemon_.reset();
      ASSERT_THAT(workload.problems(), IsEmpty()) << image;
    }
  }

  // Leaves in `image` a store whose last changes are only in the index's log.
  void CrashAfterSomeCalls(const std::string& image) {
    FaultyDisk disk(disk_path_);
    ASSERT_OK(Start(workload_));
    workload_.Run({.threads = 1, .calls = 40});
    disk.CutPower(image);
    daemon_.reset();
  }

  void ExpectAllKeptAndNothingElse() {
    workload_.Resume();
    ASSERT_OK(Start(workload_));
    workload_.Verify();
    ASSERT_THAT(workload_.problems(), IsEmpty());
    workload_.ExpectNoLeaks(disk_path_ + "/data");
    workload_.ExpectEveryKindOfEvent();
  }

  std::mt19937_64 random_ = SeededRandom();
  ScratchDirectory scratch_;
  const std::string disk_path_ = scratch_ / "disk";
  const std::string image_path_ = scratch_ / "image";
  const absl::Status made_ = MakeDirectories(disk_path_);
  CacheOptions options_ = Workload::Options();
  Workload workload_{random_(), options_.clock};
  std::unique_ptr<Daemon> daemon_;
};

TEST_F(ModelTest, EveryAnswerAgreesWithTheModel) {
  for (int round = 0; round < Rounds(6, 200); ++round) {
    ASSERT_OK(Start(workload_));
    workload_.Verify();
    ASSERT_OK(workload_.Tidy());
    workload_.Run({.threads = 8, .calls = 150});
    ASSERT_THAT(workload_.problems(), IsEmpty()) << "in round " << round;
  }
  ExpectAllKeptAndNothingElse();
}

TEST_F(ModelTest, NoticesWhenUploadsAreNotHeld) {
  options_.hold = absl::ZeroDuration();
  ASSERT_OK(Start(workload_));
  for (int round = 0; round < 100 && workload_.problems().empty(); ++round) {
    workload_.Run({});
  }
  EXPECT_THAT(workload_.problems(), Contains(HasSubstr("wasn't held")));
}

TEST_F(ModelTest, PowerCutsLoseNothingAcknowledgedAndLeaveNoHalfResult) {
  for (int cut = 0; cut < Rounds(25, 1000); ++cut) {
    ASSERT_NO_FATAL_FAILURE(CutPowerOnce(std::nullopt)) << "after cut " << cut;
    ASSERT_THAT(workload_.problems(), IsEmpty()) << "after cut " << cut;
  }
  ExpectAllKeptAndNothingElse();
}

TEST_F(ModelTest, PowerCutsInTheFirstStartLeaveAStoreThatOpens) {
  CutAtEachSyncOfADirectory();
}

TEST_F(ModelTest, PowerCutsInARecoveryLoseNothingWhicheverNamesLast) {
  ASSERT_NO_FATAL_FAILURE(CrashAfterSomeCalls(image_path_));
  BootFromImage();
  CutAtEachSyncOfADirectory();
}

class MissingSyncTest : public ModelTest,
                        public testing::WithParamInterface<const char*> {};

TEST_P(MissingSyncTest, PowerCutsNoticeIt) {
  for (int cut = 0; cut < 100 && workload_.problems().empty(); ++cut) {
    ASSERT_NO_FATAL_FAILURE(CutPowerOnce(GetParam()));
  }
  EXPECT_THAT(workload_.problems(), Not(IsEmpty()));
}

// Of the index's log, a blob's bytes, its name, and its directory's name.
INSTANTIATE_TEST_SUITE_P(Of, MissingSyncTest,
                         testing::Values("/index/[0-9]+[.]log$", "/uploads/.",
                                         "/blobs/..$", "/blobs$"));

struct DiskError {
  // EIO strikes one call of any kind, and ENOSPC all writes from one on.
  int error = EIO;
  // Whether the daemon starts from what a crash left, or from nothing.
  bool after_crash = false;
};

class DiskErrorTest : public ModelTest,
                      public testing::WithParamInterface<DiskError> {
 protected:
  // Makes the same calls each time. Returns in `victim` the call that failed
  // first, if there were as many as `number`.
  void FailCall(int number, Workload& workload, std::string& victim) {
    {
      FaultyDisk disk(disk_path_);
      disk.IgnoreSyncs(ignored_syncs_);
      const int error = GetParam().error;
      int count = 0;
      disk.SetHook([&](const DiskCall& call) {
        if (error == ENOSPC && call.kind != DiskCall::Kind::kWrite) return 0;
        if (count++ != number) return 0;
        victim = absl::StrCat(call.function, " ", call.Path());
        if (error == ENOSPC) disk.SetFreeBytes(0);
        return error;
      });
      workload.AllowFailures(true);
      if (Start(workload).ok()) {
        workload.Run({.threads = 1, .calls = 16});
        workload.Tidy().IgnoreError();
      }
      disk.SetHook(nullptr);
      disk.SetFreeBytes(std::nullopt);
      SCOPED_TRACE(victim);
      if (daemon_ == nullptr) {
        ASSERT_OK(Start(workload));
      }
      ASSERT_OK(workload.AwaitRecovery());
      workload.AllowFailures(false);
      workload.Run({.threads = 1, .calls = 6});
      disk.CutPower(image_path_);
      daemon_.reset();
    }
    BootFromImage();
    const FaultyDisk without_waiting_for_syncs(disk_path_);
    ASSERT_OK(Start(workload)) << victim;
    workload.Verify();
    daemon_.reset();
  }

  std::optional<std::string> ignored_syncs_;
};

TEST_P(DiskErrorTest, AnyCallMayFailAndTheDaemonRecoversWithNothingLost) {
  const std::string origin = scratch_ / "origin";
  ASSERT_OK(MakeDirectories(origin));
  if (GetParam().after_crash) {
    ASSERT_NO_FATAL_FAILURE(CrashAfterSomeCalls(origin));
  }
  const uint64_t seed = random_();
  const int stride = Rounds(37, 1);
  int number = static_cast<int>(random_() % stride);
  for (std::string victim = "none"; !victim.empty(); number += stride) {
    std::filesystem::copy(origin, image_path_,
                          std::filesystem::copy_options::recursive);
    BootFromImage();
    Workload workload(seed, options_.clock);
    workload.Follow(workload_);
    victim.clear();
    ASSERT_NO_FATAL_FAILURE(FailCall(number, workload, victim));
    EXPECT_THAT(workload.problems(), IsEmpty()) << number << ": " << victim;
  }
  std::cout << "about " << number - stride << " calls could fail\n";
  EXPECT_GT(number, 100);
}

TEST_P(DiskErrorTest, NoticesALossAfterTheRecovery) {
  ignored_syncs_ = "[.]log$";
  std::string victim;
  for (int i = 0; i < 20 && workload_.problems().empty(); ++i) {
    ASSERT_NO_FATAL_FAILURE(FailCall(i, workload_, victim));
  }
  EXPECT_THAT(workload_.problems(), Not(IsEmpty()));
}

INSTANTIATE_TEST_SUITE_P(Of, DiskErrorTest,
                         testing::Values(DiskError{EIO, false},
                                         DiskError{EIO, true},
                                         DiskError{ENOSPC, false},
                                         DiskError{ENOSPC, true}));

}  // namespace
}  // namespace hasrun

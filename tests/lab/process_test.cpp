#include "lab/process.hpp"

#include <csignal>

#include <doctest/doctest.h>

#include "lab/temp_dir.hpp"

using namespace plait;

TEST_CASE("a child gets its input and environment, and gives its output and status") {
  const lab::Outcome outcome = lab::run({.arguments = {"sh", "-c", "cat; echo $HOME >&2; exit 3"},
                                         .environment = {"HOME=elsewhere"},
                                         .input = "text"});
  CHECK(outcome.output == "text");
  CHECK(outcome.errors == "elsewhere\n");
  CHECK(outcome.status == 3);
}

TEST_CASE("a running child can be fed, measured and signalled") {
  lab::Process cat({.arguments = {"cat"}, .input = std::nullopt});
  cat.write_input("one\n");
  CHECK(cat.prints("one"));
  CHECK(cat.running());
  CHECK(cat.cpu_time() > 0s);
  CHECK(cat.resident_memory() > 0);
  cat.signal(SIGTERM);
  CHECK(cat.wait() == 128 + SIGTERM);
  CHECK_FALSE(cat.prints("two"));
}

TEST_CASE("a child sees only its own part of a log file") {
  lab::TempDir folder;
  const auto log = folder.write("log", "before\n");
  CHECK(lab::run({.arguments = {"sh", "-c", "echo after >&2"}, .log = log}).errors == "after\n");
  CHECK(std::filesystem::file_size(log) == 13);
}

TEST_CASE("a program that is not there is an error that names it") {
  CHECK_THROWS_WITH(lab::run({.arguments = {"/absent/program"}}),
                    "cannot start /absent/program: No such file or directory");
}

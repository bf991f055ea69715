# Everything comes from the system; scripts/install-packages names the Debian packages.

find_package(Threads REQUIRED)
find_package(OpenSSL 3 REQUIRED)

# Of these the SDK takes only headers, and the schema compiler.
find_package(Boost 1.81 REQUIRED CONFIG)
find_package(Flatbuffers REQUIRED CONFIG NAMES Flatbuffers FlatBuffers flatbuffers)
find_program(FLATC flatc REQUIRED)
find_package(fmt REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

if(PLAIT_BUILD_BROKER)
  find_package(Boost 1.81 REQUIRED CONFIG COMPONENTS json program_options)
  find_package(spdlog REQUIRED)
  find_package(SQLite3 REQUIRED)
  find_package(simdjson REQUIRED)
  find_package(tomlplusplus REQUIRED)
  find_package(PkgConfig REQUIRED)
  pkg_check_modules(prometheus REQUIRED IMPORTED_TARGET prometheus-cpp-core)
  pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)
  pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET libutf8proc)
  pkg_check_modules(isal REQUIRED IMPORTED_TARGET libisal)
  pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)
  pkg_check_modules(jemalloc REQUIRED IMPORTED_TARGET jemalloc)
  find_library(CSV_LIBRARY csv REQUIRED)
  # For plait-kafka alone.
  pkg_check_modules(rdkafka IMPORTED_TARGET rdkafka>=2)
endif()

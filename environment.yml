# What the sources need, at conda-forge's current versions. See docs/install.md.
name: hasrun
channels:
  - conda-forge
  - nodefaults
dependencies:
  - c-compiler
  - cxx-compiler
  # The tracer names system calls that older headers lack.
  - sysroot_linux-64 >=2.34
  - cmake >=3.25
  - ninja
  - pkg-config
  - cli11
  - libabseil
  - libcurl
  - libgrpc
  - libpq
  - libprotobuf
  - lmdb
  - nlohmann_json
  - openssl
  - prometheus-cpp
  - pugixml
  - rocksdb
  - tomlplusplus
  - xxhash
  - zlib
  - zstd
  # For the tests.
  - benchmark
  - gmock
  - gtest

# Plait::client: the client and protocol layers in one archive that needs only OpenSSL and threads.
# It is a build of its own so that the broker keeps shared libraries and code that need not be
# position-independent. The SDK compiles filters and never runs one, so it has no JSON parser
# and no Unicode tables.
set(root ${PROJECT_SOURCE_DIR})
file(GLOB sources CONFIGURE_DEPENDS
     ${root}/client/*.cpp ${root}/protocol/*.cpp ${root}/protocol/base/*.cpp
     ${root}/protocol/expression/*.cpp ${root}/protocol/wire/frame.cpp
     ${root}/protocol/wire/header_check.cpp)

add_library(plait_sdk STATIC ${sources} )
add_library(Plait::client ALIAS plait_sdk)
add_dependencies(plait_sdk plait_schema)
set_target_properties(plait_sdk PROPERTIES
  EXPORT_NAME client
  OUTPUT_NAME plait_client
  POSITION_INDEPENDENT_CODE ON
  # Editors and the linter know these sources from their layers.
  EXPORT_COMPILE_COMMANDS OFF)

plait_include_folder(sdk layers client protocol transport)
target_include_directories(plait_sdk
  PUBLIC $<BUILD_INTERFACE:${root}/client/include>
  PRIVATE ${layers})
target_include_directories(plait_sdk SYSTEM PRIVATE
  ${PROJECT_BINARY_DIR}/generated ${XXHASH_INCLUDE_DIR}
  $<TARGET_PROPERTY:flatbuffers::flatbuffers,INTERFACE_INCLUDE_DIRECTORIES>)
target_compile_definitions(plait_sdk PRIVATE XXH_INLINE_ALL PLAIT_WITHOUT_UTF8PROC)
target_compile_features(plait_sdk PUBLIC cxx_std_20)
target_link_libraries(plait_sdk PRIVATE
  OpenSSL::SSL Threads::Threads
  $<BUILD_INTERFACE:Boost::headers> $<BUILD_INTERFACE:fmt::fmt-header-only>)

# Asio slows down whatever it is compiled together with.
set_source_files_properties(${root}/client/tcp_transport.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

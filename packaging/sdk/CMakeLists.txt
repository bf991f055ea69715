# Plait::client: the client and protocol layers in one archive that needs only OpenSSL and threads.
# It is a build of its own so that the broker keeps simdjson, shared libraries and code that need
# not be position-independent.
set(root ${PROJECT_SOURCE_DIR})
file(GLOB sources CONFIGURE_DEPENDS
     ${root}/client/*.cpp ${root}/protocol/*.cpp ${root}/protocol/expression/*.cpp)
list(REMOVE_ITEM sources ${root}/protocol/expression/json_document.cpp)

add_library(plait_sdk STATIC ${sources} no_json.cpp)
add_library(Plait::client ALIAS plait_sdk)
add_dependencies(plait_sdk plait_schema)
set_target_properties(plait_sdk PROPERTIES
  EXPORT_NAME client
  OUTPUT_NAME plait_client
  POSITION_INDEPENDENT_CODE ON
  # Editors and the linter know these sources from their layers.
  EXPORT_COMPILE_COMMANDS OFF)

plait_include_folder(client client_folder)
plait_include_folder(protocol protocol_folder)
target_include_directories(plait_sdk
  PUBLIC $<BUILD_INTERFACE:${root}/client/include>
  PRIVATE ${CMAKE_CURRENT_SOURCE_DIR} ${client_folder} ${protocol_folder})
target_include_directories(plait_sdk SYSTEM PRIVATE
  ${PROJECT_BINARY_DIR}/generated ${XXHASH_INCLUDE_DIR}
  $<TARGET_PROPERTY:flatbuffers::flatbuffers,INTERFACE_INCLUDE_DIRECTORIES>)
target_compile_definitions(plait_sdk PRIVATE XXH_INLINE_ALL)
target_compile_features(plait_sdk PUBLIC cxx_std_20)
target_link_libraries(plait_sdk PRIVATE
  OpenSSL::SSL Threads::Threads
  $<BUILD_INTERFACE:Boost::headers> $<BUILD_INTERFACE:fmt::fmt-header-only>)

# Asio slows down whatever it is compiled together with.
set_source_files_properties(${root}/client/tcp_transport.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

if(PLAIT_BUILD_TESTS)
  # Never built. It gives editors and the linter a command for the one source that no layer has.
  add_library(plait_sdk_own_sources OBJECT EXCLUDE_FROM_ALL no_json.cpp)
  set_target_properties(plait_sdk_own_sources PROPERTIES UNITY_BUILD OFF)
  target_link_libraries(plait_sdk_own_sources PRIVATE plait_protocol)
endif()

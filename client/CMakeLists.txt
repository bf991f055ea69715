# For the executable and the tests. packaging/sdk builds the same sources for applications.
plait_layer(client USES protocol PUBLIC Threads::Threads PRIVATE plait_transport OpenSSL::SSL)
target_include_directories(plait_client PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)

# The C interface and Python lie over the SDK as applications get it, so packaging/ adds them.
get_target_property(sources plait_client SOURCES)
list(FILTER sources EXCLUDE REGEX "/client/(c|python/native)/[^/]+$")
set_target_properties(plait_client PROPERTIES SOURCES "${sources}")

if(PLAIT_BUILD_TESTS)
  # Like any application, an example has nothing but <plait/...> on its include path.
  add_library(plait_client_public INTERFACE)
  target_include_directories(plait_client_public INTERFACE include)
  target_link_libraries(plait_client_public INTERFACE $<LINK_ONLY:plait_client>)

  file(GLOB examples CONFIGURE_DEPENDS examples/*.cpp)
  foreach(source IN LISTS examples)
    cmake_path(GET source STEM name)
    add_executable(example_${name} ${source})
    target_link_libraries(example_${name} PRIVATE plait_client_public)
  endforeach()
endif()

# Asio slows down whatever it is compiled together with.
set_source_files_properties(tcp_transport.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

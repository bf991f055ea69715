plait_layer(client USES protocol PUBLIC Threads::Threads PRIVATE OpenSSL::SSL)
target_include_directories(plait_client PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)

# What applications link: the same code, with nothing but <plait/...> on their include path.
add_library(plait_sdk INTERFACE)
add_library(Plait::sdk ALIAS plait_sdk)
target_include_directories(plait_sdk INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_compile_features(plait_sdk INTERFACE cxx_std_20)
target_link_libraries(plait_sdk INTERFACE $<LINK_ONLY:plait_client>)

if(PLAIT_BUILD_TESTS)
  file(GLOB examples CONFIGURE_DEPENDS examples/*.cpp)
  foreach(source IN LISTS examples)
    cmake_path(GET source STEM name)
    add_executable(example_${name} ${source})
    target_link_libraries(example_${name} PRIVATE Plait::sdk)
  endforeach()
endif()

# Asio slows down whatever it is compiled together with.
set_source_files_properties(tcp_transport.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

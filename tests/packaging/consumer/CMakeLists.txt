# An application that is no part of Plait's build.
cmake_minimum_required(VERSION 3.25)
project(Consumer LANGUAGES CXX)

if(PLAIT_URL)
  include(FetchContent)
  FetchContent_Declare(Plait GIT_REPOSITORY ${PLAIT_URL} GIT_TAG main)
  FetchContent_MakeAvailable(Plait)
else()
  find_package(Plait ${WANTED_VERSION} REQUIRED)
endif()

add_executable(program main.cpp round_trip.cpp)
target_link_libraries(program PRIVATE Plait::client)

add_library(plugin SHARED round_trip.cpp)
target_link_libraries(plugin PRIVATE Plait::client)
add_executable(plugin_host main.cpp)
target_link_libraries(plugin_host PRIVATE plugin)

install(TARGETS program)

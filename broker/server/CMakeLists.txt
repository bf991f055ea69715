plait_layer(broker/server USES broker/node PUBLIC Threads::Threads PRIVATE plait_transport OpenSSL::SSL)
# The limit on memory needs an allocator that says what it holds and returns what it does not. The
# C library's can also take long over one call, after many small blocks were freed.
if(NOT PLAIT_SANITIZERS)
  target_link_libraries(plait_broker_server PRIVATE PkgConfig::jemalloc)
  target_compile_definitions(plait_broker_server PRIVATE PLAIT_JEMALLOC)
endif()
# Asio slows down whatever it is compiled together with.
plait_unity_groups(plait_broker_server *.cpp web/*.cpp security/*.cpp datagrams/*.cpp)

# The dashboard's files become rows of a table in web/dashboard.cpp.
file(GLOB pages CONFIGURE_DEPENDS web/dashboard/*.html web/dashboard/*.css web/dashboard/*.js
     web/dashboard/*.svg)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${pages})
set(rows "")
foreach(page IN LISTS pages)
  cmake_path(GET page FILENAME name)
  file(READ ${page} text)
  string(APPEND rows "{\"${name}\", R\"page(${text})page\"},\n")
endforeach()
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/dashboard_files.inc CONTENT "@rows@" @ONLY)
set_source_files_properties(web/dashboard.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

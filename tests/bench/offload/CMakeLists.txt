add_executable(offload_bench main.cpp)
target_link_libraries(offload_bench PRIVATE Plait::lab)
target_compile_definitions(offload_bench PRIVATE PLAIT_EXECUTABLE="$<TARGET_FILE:plait>")
add_dependencies(offload_bench plait)

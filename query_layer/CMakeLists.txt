plait_layer(query_layer USES protocol PRIVATE Boost::json)

# Each folder has helpers of its own, whose names would clash in one unit.
set_target_properties(plait_query_layer PROPERTIES UNITY_BUILD_MODE GROUP)
foreach(group sql operators runtime placement recovery)
  file(GLOB sources CONFIGURE_DEPENDS ${group}/*.cpp)
  set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${group})
endforeach()

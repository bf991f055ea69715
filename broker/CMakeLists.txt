plait_layer(broker USES config routing PUBLIC Threads::Threads PRIVATE Boost::json OpenSSL::SSL)
target_compile_definitions(plait_broker PRIVATE PLAIT_VERSION="${PROJECT_VERSION}")

# Asio slows down whatever it is compiled together with.
file(GLOB shell CONFIGURE_DEPENDS net/*.cpp)
file(GLOB http CONFIGURE_DEPENDS http/*.cpp)
file(GLOB core CONFIGURE_DEPENDS *.cpp access/*.cpp clients/*.cpp retained/*.cpp)
file(GLOB_RECURSE mqtt CONFIGURE_DEPENDS mqtt/*.cpp)
file(GLOB admin CONFIGURE_DEPENDS admin/*.cpp mqtt/notices.cpp)
file(GLOB security CONFIGURE_DEPENDS security/*.cpp)
set_target_properties(plait_broker PROPERTIES UNITY_BUILD_MODE GROUP)
foreach(group shell http core mqtt admin security)
  set_source_files_properties(${${group}} PROPERTIES UNITY_GROUP ${group})
endforeach()

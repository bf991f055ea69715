if(NOT TARGET Plait::qos)
  return()
endif()
plait_layer(config USES protocol overlay qos PRIVATE tomlplusplus::tomlplusplus Boost::json ${CSV_LIBRARY})

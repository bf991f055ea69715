plait_layer(config USES protocol overlay qos PRIVATE tomlplusplus::tomlplusplus Boost::json ${CSV_LIBRARY})

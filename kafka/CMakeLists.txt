plait_layer(kafka USES client PRIVATE OpenSSL::Crypto PkgConfig::rdkafka tomlplusplus::tomlplusplus)
target_compile_definitions(plait_kafka PRIVATE PLAIT_VERSION="${PROJECT_VERSION}")

# The reader of settings files, without the broker's layers that the rest of config/ needs.
target_sources(plait_kafka PRIVATE ../config/read_file.cpp ../config/section.cpp)
plait_include_folder(kafka_config reader config/read_file.hpp config/section.hpp)
target_include_directories(plait_kafka PRIVATE ${reader})

add_executable(plait-kafka main.cpp)
target_link_libraries(plait-kafka PRIVATE Plait::kafka)

if(PLAIT_INSTALL AND NOT PLAIT_SANITIZERS)
  include(GNUInstallDirs)
  install(TARGETS plait-kafka COMPONENT kafka)
  install(FILES ../docs/kafka.md DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/plait-kafka
          COMPONENT kafka)
endif()

set(generated ${PROJECT_BINARY_DIR}/generated)
file(GLOB schemas CONFIGURE_DEPENDS wire/*.fbs)
list(TRANSFORM schemas REPLACE ".*/(.+)\\.fbs" ${generated}/\\1_generated.h OUTPUT_VARIABLE headers)
add_custom_command(
  OUTPUT ${headers}
  COMMAND ${FLATC} --cpp --cpp-std c++17 --gen-object-api --reflect-types
          --warnings-as-errors -o ${generated} ${schemas}
  DEPENDS ${schemas}
  COMMENT "Compiling the schemas")
add_custom_target(plait_schema DEPENDS ${headers})

if(PLAIT_BUILD_BROKER)
  plait_layer(protocol
    PUBLIC Boost::headers flatbuffers::flatbuffers fmt::fmt
    PRIVATE Boost::json OpenSSL::Crypto simdjson::simdjson PkgConfig::utf8proc PkgConfig::xxhash)
  add_dependencies(plait_protocol plait_schema)
  target_include_directories(plait_protocol SYSTEM PUBLIC $<BUILD_INTERFACE:${generated}>)
endif()

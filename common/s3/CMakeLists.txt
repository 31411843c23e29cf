find_package(CURL 7.87 REQUIRED)
find_package(pugixml CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)

hasrun_layer(hasrun_s3 . hasrun_common)
target_link_libraries(hasrun_s3 PRIVATE
  CURL::libcurl pugixml::pugixml nlohmann_json::nlohmann_json)

cmake_minimum_required(VERSION 3.20)
project(haltere_node CXX)

# Configure with -Dhaltere_DIR=FOLDER, after `haltere library --cpu host -o FOLDER`.
find_package(haltere 0.1 REQUIRED)

add_executable(node node.cpp)
target_compile_features(node PRIVATE cxx_std_17)
target_compile_options(node PRIVATE -Wall -Wextra -Wpedantic -Werror)
target_link_libraries(node haltere::shared)
